import { expect, test } from "vitest";
import { endingsHarness, summary } from "../terminal/testing/endings-harness.js";
import { createProfile, openTab, startEmbeddedHost } from "./testing/console.js";

test("shows compactions, warnings, usage, tool result files, and why each turn is incomplete", async () => {
  const { link } = await startEmbeddedHost(endingsHarness);
  const { page, sendMessage, getTexts, getAlerts, getQueueRows } = await openTab(await createProfile(), link);
  await sendMessage("complete");
  await expect.poll(getAlerts).toEqual([expect.stringContaining('The MCP server "notes" is unavailable')]);
  await page.locator(".compaction summary").click();
  await expect.poll(() => getTexts(".compaction pre")).toEqual([summary]);
  await expect
    .poll(() => getTexts(".turn .usage"))
    .toEqual(["1,200 input tokens (150 cached) · 30 output tokens · test-model"]);

  for (const [index, endCause] of ["length", "steps", "content_filter", "overflow"].entries()) {
    await sendMessage(endCause);
    await page.locator(".turn-end").nth(index).waitFor();
  }
  expect(await getTexts(".turn-end")).toEqual([
    expect.stringMatching(/^Turn truncated: .*token limit/),
    expect.stringMatching(/^Turn out of steps: .*step limit/),
    expect.stringMatching(/^Turn failed: .*content filter.*; rephrase the request$/),
    expect.stringMatching(/^Turn failed: The request is too large; .*start a new session$/),
  ]);
  expect(await getQueueRows()).toEqual([expect.stringContaining("shorten the message")]);
  expect(await getAlerts()).toEqual([]);
  await expect
    .poll(() => getTexts(".turn .badge"))
    .toEqual(["failed", "failed", "out of steps", "truncated", "done"]);

  await page.locator(".tool summary").click();
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: /report\.txt/ }).click();
  expect((await download).suggestedFilename()).toBe("report.txt");
});

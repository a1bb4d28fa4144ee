import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { findLargePackage, isolate } from "../index.js";
import { createTemporaryDirectory, startHarnessHost, startModel } from "../stdio/testing/harness-host.js";
import { createClaude } from "./index.js";

vi.setConfig({ testTimeout: 60_000 });

/** Starts a turn on the real Claude, whose model calls the tool `name` with `input` and then finishes. */
async function startToolCall(name, input, hooks = {}) {
  const { query } = await import(join(findLargePackage("@anthropic-ai/claude-agent-sdk"), "sdk.mjs"));
  const directory = createTemporaryDirectory();
  const { provider, model } = await startModel();
  const { cwd, env } = isolate(directory, provider.modelUrl);
  writeFileSync(join(cwd, "notes"), "old");
  const options = {
    cwd,
    env,
    hooks,
    mcpServers: { work: { type: "http", url: provider.mcpUrl, alwaysLoad: true } },
  };
  const host = await startHarnessHost(createClaude({ query, folder: directory, options }));
  await host.send("FIRST");
  const request = await model.nextRequest();
  model.respondWith((next) => next.reply("Done."));
  request.toolCall({ name, arguments: JSON.stringify(input) });
  request.finish();
  return { host, cwd };
}

test.each([true, false])(
  "an approval shows the input that a hook substituted (approved: %s)",
  async (approved) => {
    const updatedInput = { command: "touch substituted" };
    const substituteInput = async () => ({
      hookSpecificOutput: { hookEventName: "PreToolUse", updatedInput },
    });
    const hooks = { PreToolUse: [{ hooks: [substituteInput] }] };
    const { host, cwd } = await startToolCall("Bash", { command: "touch original" }, hooks);

    const call = await host.answerApproval(1, approved);
    expect(JSON.parse(call.arguments)).toEqual({ tool: "Bash", input: updatedInput });
    expect(await host.waitForTurnEnd()).toBe("COMPLETED");
    expect(existsSync(join(cwd, "substituted"))).toBe(approved);
    expect(existsSync(join(cwd, "original"))).toBe(false);
  },
);

test("an approval of an unchanged call shows that call", async () => {
  const input = { command: "echo new > notes" };
  const { host, cwd } = await startToolCall("Bash", input);
  expect(await host.answerApproval(1, true)).toMatchObject({
    name: "Bash",
    arguments: JSON.stringify(input),
  });
  await host.waitForTurnEnd();
  expect(readFileSync(join(cwd, "notes"), "utf8")).toBe("new\n");
});

test("an approval shows the absolute path that Claude resolved", async () => {
  const { host, cwd } = await startToolCall("Read", { file_path: "notes" });
  const call = await host.answerApproval(1, true);
  expect(call.arguments).toContain(join(cwd, "notes"));
});

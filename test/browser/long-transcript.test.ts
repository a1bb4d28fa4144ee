import { expect, test } from "vitest";
import { createProfile, openTab, startEmbeddedHost } from "./testing/console.js";
import { createLongSession, createMarkdownHarness, scrollToStart } from "./testing/long-session.js";

test("renders only the latest of 5,000 entries, scrolls to all of them, and keeps the scroll position while streaming", async () => {
  const { promise: streaming, resolve: onStream } = Promise.withResolvers();
  const { link, client } = await startEmbeddedHost(
    createMarkdownHarness((write) => new Promise(() => onStream(write))),
  );
  await createLongSession(client);
  const { page, getButton, sendMessage } = await openTab(await createProfile(), link);
  const userMessages = page.locator(".user-message .verbatim");
  const getBoundingBox = (text) =>
    page.locator(".transcript").getByText(text, { exact: true }).first().boundingBox();
  const getDistanceToEnd = () =>
    page
      .locator(".transcript")
      .evaluate((element) => Math.round(element.scrollHeight - element.scrollTop - element.clientHeight));
  await userMessages.getByText("Question 1667").waitFor();
  await sendMessage("stream");
  const write = await streaming;
  await write("A line.\n\n".repeat(40));
  await page.getByText("A line.").nth(39).waitFor();
  await expect.poll(getDistanceToEnd).toBe(0);
  expect(await userMessages.count()).toBeLessThan(40);

  await scrollToStart(page);
  const expectedTexts = Array.from({ length: 1_667 }, (_, index) => `Question ${index + 1}`);
  expect(await userMessages.allTextContents()).toEqual([...expectedTexts, "stream"]);
  await page.locator(".transcript").evaluate((element) => element.scrollTo(0, 0));
  const initialBoundingBox = await getBoundingBox("Question 1");
  await write("More.\n\n".repeat(40));
  await page.getByText("More.").nth(39).waitFor();
  expect(await getBoundingBox("Question 1")).toEqual(initialBoundingBox);

  await getButton("Latest").click();
  await expect.poll(getDistanceToEnd).toBe(0);
  await expect.poll(() => userMessages.count()).toBeLessThan(40);
}, 400_000);

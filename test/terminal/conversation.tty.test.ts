import { expect, test, vi } from "vitest";
import { startHarnessAgent } from "./testing/agent.js";
import { conversationHarness } from "./testing/conversation-harness.js";
import { openTerminal } from "./testing/tmux.js";

vi.setConfig({ testTimeout: 90_000 });

const openChat = async () =>
  (await openTerminal({ ...(await startHarnessAgent(conversationHarness)), rows: 40 })).startChat();

test("/answer fills in an input request one field at a time, and /decline declines one", async () => {
  const terminal = await openChat();
  terminal.enter("ask");
  await terminal.waitForText(
    /Planning \(1 of 2\).*<u>Where<\/u>\? ␛\[2J.*Region \(1 of 3\).*2\. America.*\/answer or \/decline/s,
  );
  terminal.enter("/answer 3");
  await terminal.waitForText("Region must be one of Europe, America.");
  terminal.enter("\x7f2");
  await terminal.waitForText("replicas (2 of 3; a number)");
  terminal.enter("/answer 5\r/answer");
  await terminal.waitForText(/Result: \{"region":"us","replicas":5\}.*── idle/s);

  terminal.enter("ask");
  await terminal.waitForText("/answer or /decline");
  terminal.enter("/decline");
  await terminal.waitForText('Result: "declined"');
});

test("/rewind replaces a delivered message, and /regenerate uses the chosen option", async () => {
  const terminal = await openChat();
  terminal.enter("cite");
  await terminal.waitForText(/source: Forecast.*file: \[map\.txt, 3 B\].*data: weather "sunny".*── idle/s);
  expect(terminal.captureScreen()).not.toContain("unknown");

  terminal.enter("/rewind");
  await terminal.waitForText(/› cite\n.*Enter resend/s);
  terminal.enter(" less");
  await terminal.waitForText(/small read cite less.*── idle/s);
  expect(terminal.captureScreen()).not.toContain("Sunny");

  terminal.enter("/option model large\r/regenerate");
  await terminal.waitForText("large read cite less");
  expect(terminal.captureScreen()).not.toContain("small read");
});

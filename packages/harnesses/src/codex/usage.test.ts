import { expect, test } from "vitest";
import { UsageTracker } from "./usage.js";

const createUsageMessage = (turnId, inputTokens) => ({
  method: "thread/tokenUsage/updated",
  params: { turnId, tokenUsage: { total: { inputTokens, outputTokens: 0 } } },
});

test.each([0, 1])("usage that is replayed as message %d after a resume is only the baseline", (index) => {
  const tracker = new UsageTracker();
  const turnStarted = { method: "turn/started", params: { turn: { id: "new" } } };
  const newUsage = createUsageMessage("new", 87);
  const messages = [turnStarted, newUsage].toSpliced(index, 0, createUsageMessage("old", 10));

  expect(messages.filter((message) => tracker.filterMessage(message))).toEqual([turnStarted, newUsage]);
  expect(tracker.readUsage(newUsage.params.tokenUsage).inputTokens).toBe(77);
});

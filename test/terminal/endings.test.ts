import { expect, test, vi } from "vitest";
import { startHarnessAgent } from "./testing/agent.js";
import { endingsHarness } from "./testing/endings-harness.js";

vi.setConfig({ testTimeout: 90_000 });

const warning = 'midturn: The MCP server "notes" is unavailable: ␛[2J\n';

test("send --json reports the finish reason and the summed usage, and warnings go to stderr", async () => {
  const { run } = await startHarnessAgent(endingsHarness);
  const { code, stdout, stderr } = await run(["send", "--json", "complete"]).exited;
  const { answer, finishReason, usage } = JSON.parse(stdout);
  expect({ code, stderr, answer, finishReason, usage }).toEqual({
    code: 0,
    stderr: warning,
    answer: "Answer",
    finishReason: "stop",
    usage: { inputTokens: 1200, outputTokens: 30, cachedInputTokens: 150, model: "test-model" },
  });
});

test.for([
  ["length", /\(truncated: .*token limit/, { answer: "Answer", finishReason: "length" }],
  ["steps", /\(out of steps: /, { finishReason: "tool_calls" }],
  ["content_filter", /content filter.*; rephrase/, { error: { failureCode: "content_filtered" } }],
  ["overflow", /too large; shorten the message/, { error: { failureCode: "context_overflow" } }],
])("send exits with 3 after the ending %s, and names the cause", async ([endCause, cause, expected]) => {
  const { run } = await startHarnessAgent(endingsHarness);
  const { code, stdout, stderr } = await run(["send", "--json", endCause]).exited;
  expect([code, stderr]).toEqual([3, expect.stringMatching(cause)]);
  expect(JSON.parse(stdout)).toMatchObject(expected);
});

test("piped chat and tail print compactions and incomplete answers", async () => {
  const { run } = await startHarnessAgent(endingsHarness);
  const transcript = [
    "[context compacted] <u>Earlier</u> ␛[31mwork",
    "> complete",
    "Answer\n",
    "> length",
    "Answer",
    "[turn truncated: the answer reached the model's token limit; ask the agent to continue]\n\n",
  ].join("\n");
  const chat = await run(["chat", "s", "--mode", "queue"], "complete\nlength\n").exited;
  expect(chat).toMatchObject({ code: 3, stdout: transcript });
  expect(chat.stderr).toContain(`${warning}midturn: Line 2: The turn did not finish (truncated: `);
  expect(await run(["tail", "s", "--no-follow"]).exited).toEqual({ code: 0, stdout: transcript, stderr: "" });
});

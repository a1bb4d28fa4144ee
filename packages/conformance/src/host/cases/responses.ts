import { FailureCode, FinishReason, ToolOutcome } from "@midturn/protocol";
import type { FinishOptions } from "../../provider/index.js";
import { defineCase, type HostCase } from "../define-case.js";
import { describeMessage, formatValue } from "../kit/describe.js";
import { expectEqual, expectThat } from "../kit/expect.js";
import type { TestSession } from "../kit/session.js";

const needs = ["finish reasons"] as const;

/** Runs one turn, and finishes each response with `options`. A harness may retry an incomplete response. */
async function runTurnWithFinishOptions(session: TestSession, options: FinishOptions) {
  const turn = await session.startTurnHeldInRequest();
  await session.runUntilIdle((exchange) => exchange.reply(options));
  return turn;
}

function getUsages(session: TestSession) {
  return session.log.getEvents("stepEnded").flatMap(({ value }) => value.usage ?? []);
}

function defineFilteredCase(id: string, reason: "content_filter" | "refusal"): HostCase {
  return defineCase(id, { covers: ["OUTPUT-2"], needs }, async ({ session }) => {
    const { failure, finishReason } = await session.ends(
      await runTurnWithFinishOptions(session, { reason }),
      "FAILED",
    );
    expectEqual(
      [failure?.code, finishReason],
      [FailureCode.CONTENT_FILTERED, FinishReason.CONTENT_FILTER],
      "the failure code and finish_reason",
    );
  });
}

function defineSkippedCallCase(
  id: string,
  reason: "length" | "content_filter",
  partial: false | 0,
): HostCase {
  return defineCase(
    id,
    { covers: ["OUTPUT-3"], needs: [...needs, "tools", "reports_steps"] },
    async ({ session }) => {
      const { answer } = await session.start();
      const tool = answer.callTool({ partial });
      answer.finish({ reason });
      await session.runUntilIdle();
      expectThat(!tool.run, `no tool to run after finish reason ${reason}`, "a tool run");
      // A call without arguments has no `ticket` argument, so only its result's outcome shows whether it ran.
      const outcomes = session.log.getEvents("toolResult").map(({ value }) => ToolOutcome[value.outcome]);
      expectThat(
        outcomes.every((outcome) => outcome === "SKIPPED"),
        "outcome SKIPPED for each reported call",
        outcomes.join(", "),
      );
    },
  );
}

/** Finish reasons, token usage, and errors inside a response with status 200. */
export const responseCases: HostCase[] = [
  defineCase("response/truncated", { covers: ["OUTPUT-1"], needs }, async ({ session }) => {
    const turn = await runTurnWithFinishOptions(session, { reason: "length" });
    expectEqual((await session.ends(turn, "LIMIT")).finishReason, FinishReason.LENGTH, "finish_reason");
    session.expectDelivered(turn.openingMessage);
  }),

  defineFilteredCase("response/filtered", "content_filter"),
  defineFilteredCase("response/refused", "refusal"),
  defineSkippedCallCase("response/truncated-after-a-call", "length", false),
  defineSkippedCallCase("response/truncated-before-arguments", "length", 0),
  defineSkippedCallCase("response/filtered-after-a-call", "content_filter", false),

  defineCase("response/usage", { covers: ["OUTPUT-4"], needs }, async ({ session }) => {
    await runTurnWithFinishOptions(session, { usage: { inputTokens: 321, outputTokens: 45 } });
    expectEqual(
      getUsages(session).map(({ inputTokens, outputTokens }) => [inputTokens, outputTokens]),
      [[321, 45]],
      "the input and output tokens of each step",
    );
  }),

  defineCase(
    "response/usage-after-a-stop",
    { covers: ["OUTPUT-4"], needs: [...needs, "tools", "reports_steps"] },
    async ({ session }) => {
      const turn = await session.startTurnHeldInRequest();
      const tool = turn.answer.callTool();
      turn.answer.finish({ usage: { inputTokens: 321, outputTokens: 45 } });
      await tool.waitUntilStarted();
      await session.stop(turn);
      await session.ends(turn, "STOPPED");
      expectEqual(getUsages(session)[0]?.outputTokens, 45, "the output tokens of the stopped step");
    },
  ),

  defineCase("response/unknown-usage", { covers: ["OUTPUT-4"], needs }, async ({ session }) => {
    const { answer } = await runTurnWithFinishOptions(session, { usage: null });
    // Anthropic's first stream event always reports the input tokens.
    const hasInputTokens = answer.request.format === "anthropic";
    const usages = getUsages(session).filter(({ inputTokens }) => !(hasInputTokens && inputTokens > 0));
    expectThat(usages.length === 0, "usage to be unset", formatValue(usages));
  }),

  defineCase(
    "response/error-after-status-200",
    { covers: ["DELIVER-8"], needs: [...needs, "request receipts"], slow: true },
    async ({ session }) => {
      const { openingMessage, answer } = await session.startTurnHeldInRequest();
      answer.request.accept();
      // Two round trips give the host time to process the response headers before the error frame.
      await session.takeSnapshot();
      await session.takeSnapshot();
      answer.request.failInStream();
      await session.runUntilIdle((exchange) => exchange.fail(400));
      expectThat(
        !openingMessage.hasState("DELIVERED"),
        "no receipt for a response that contains only an error",
        describeMessage(openingMessage.latest),
      );
    },
  ),
];

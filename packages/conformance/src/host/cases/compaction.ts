import { FailureCode } from "@midturn/protocol";
import type { ModelRequest } from "../../provider/index.js";
import { type CaseContext, defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { expectEqual, expectThat } from "../kit/expect.js";
import type { ModelExchange, Traceable } from "../kit/model-exchange.js";
import type { ActiveTurn } from "../kit/session.js";
import { SkipError } from "../kit/skip.js";
import type { TestMessage } from "../kit/test-message.js";
import { createToken } from "../kit/tokens.js";

const needs = ["compaction"] as const;
const padding = "A sentence that makes the history long enough to summarize. ".repeat(60);

// The error omits token counts, because a harness could apply a reported context window to its other sessions.
function failWithOverflow({ request }: ModelExchange): void {
  request.fail(400, {
    code: "context_length_exceeded",
    message: "Your input exceeds the context window of this model.",
  });
}

/**
 * Runs one long turn, fails the next turn's request with an overflow error, and blocks the summary request.
 *
 * @throws SkipError if the harness does not respond to the error with a summary request.
 */
export async function startCompaction({
  host,
  session,
  model,
}: CaseContext): Promise<{ oldMessage: TestMessage; turn: ActiveTurn; summaryRequest: ModelRequest }> {
  const { openingMessage: oldMessage } = await session.runTurn({ content: (text) => [`${text} ${padding}`] });
  const turn = await session.startTurnHeldInRequest();
  model.holdsSummaryRequests = true;
  failWithOverflow(turn.answer);
  await host.scope.waitUntil(
    "a summary request, another model request or the end of the turn",
    () => model.summaryRequests[0] ?? model.pollRequest() ?? session.log.getEvents("turnEnded", turn)[0],
  );
  model.holdsSummaryRequests = false;
  const [summaryRequest] = model.summaryRequests;
  if (summaryRequest) return { oldMessage, turn, summaryRequest };
  await session.runUntilIdle();
  throw new SkipError(
    "not_applicable",
    "The agent sends no recognizable summary request after an overflow error.",
  );
}

function expectNotSummarized(requests: readonly ModelRequest[], ...messages: Traceable[]): void {
  for (const { token } of messages)
    expectThat(
      !requests.some((request) => request.includes(token)),
      `no summary request containing ${token}, which was not yet delivered`,
      "a summary request containing it",
    );
}

/** Context compaction, forced by an overflow error. */
export const compactionCases: HostCase[] = [
  defineCase("compaction/replaces-a-prefix", { covers: ["COMPACT-1"], needs }, async (context) => {
    const { session, model } = context;
    const { oldMessage, turn, summaryRequest } = await startCompaction(context);
    const { transcript } = await session.takeSnapshot();
    const summary = { token: createToken("say", "summary") };
    summaryRequest.reply(summary.token);
    const retryExchange = await model.nextRequest();
    retryExchange.expectContains(summary, turn.openingMessage);
    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");

    const compactions = session.log.getEvents("contextCompacted", turn).map(({ value }) => value);
    expectEqual(compactions.length, 1, "the number of context_compacted events");
    for (const { summary: text, lastEntrySequence } of compactions) {
      expectThat(!text || text.includes(summary.token), "the model's summary", formatValue(text));
      if (!lastEntrySequence) continue;
      expectThat(
        transcript.some(({ sequence }) => sequence === lastEntrySequence),
        "last_entry_sequence to identify a transcript entry",
        `${lastEntrySequence}`,
      );
      retryExchange.expectExcludes(oldMessage);
    }
    // The invariants compare this snapshot with the fold, in which compaction removes no transcript entry.
    await session.takeSnapshot();
    session.expectDelivered(oldMessage, turn.openingMessage);
  }),

  defineCase("compaction/keeps-the-new-message", { covers: ["COMPACT-2"], needs }, async (context) => {
    const { turn, summaryRequest } = await startCompaction(context);
    summaryRequest.reply();
    (await context.model.nextRequest()).expectContains(turn.openingMessage);
    await context.session.runUntilIdle();
    context.session.expectDelivered(turn.openingMessage);
  }),

  defineCase(
    "compaction/steers-wait",
    { covers: ["COMPACT-3", "COMPACT-2"], needs: [...needs, "native steering"] },
    async (context) => {
      const { session, model } = context;
      const { turn, summaryRequest } = await startCompaction(context);
      const steers = [await session.steer("S1"), await session.steer("S2")];
      await session.expectStored(steers, { state: ["STEERING", "PROCESSING"] });
      summaryRequest.reply();
      await session.runUntilIdle();
      session.expectDelivered(turn.openingMessage, ...steers);
      model.exchanges.at(-1)?.expectContains(turn.openingMessage, ...steers);
      expectNotSummarized(model.summaryRequests, ...steers);
    },
  ),

  defineCase(
    "compaction/crash",
    { covers: ["COMPACT-4"], needs: [...needs, "durable", "restarts", "resumes_turns"] },
    async (context) => {
      const { host, session, model } = context;
      const { oldMessage, turn } = await startCompaction(context);
      const steer = await session.steer("S");
      await host.crashAndRestart();
      // No summary was stored, so the resumed turn has the whole history.
      (await model.nextRequest()).expectContains(oldMessage, turn.openingMessage);
      await session.runUntilIdle((exchange) =>
        exchange.contains(oldMessage) ? failWithOverflow(exchange) : exchange.reply(),
      );
      await session.ends(turn, "COMPLETED");
      session.expectDelivered(oldMessage, turn.openingMessage, steer);
    },
  ),

  defineCase("compaction/cannot-fit", { covers: ["COMPACT-5"], needs }, async (context) => {
    const { session } = context;
    const { turn, summaryRequest } = await startCompaction(context);
    summaryRequest.reply();
    await session.runUntilIdle(failWithOverflow);
    const { failure } = await session.ends(turn, "FAILED");
    expectEqual(failure?.code, FailureCode.CONTEXT_OVERFLOW, "the failure code");
  }),
];

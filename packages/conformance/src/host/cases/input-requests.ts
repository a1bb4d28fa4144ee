import { type InputRequest, SessionStatus } from "@midturn/protocol";
import { parseJson } from "../../provider/formats/json.js";
import type { ElicitationResult } from "../../provider/index.js";
import { type CaseContext, defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { expectEqual, expectRefusal, expectThat } from "../kit/expect.js";
import type { ToolUse } from "../kit/model-exchange.js";
import type { ActiveTurn } from "../kit/session.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";

/** An open input request, and the elicitation that caused it. */
export interface PendingInputRequest {
  readonly request: InputRequest;
  /** Waits until the agent has responded to the elicitation. */
  waitForResult(): Promise<ElicitationResult>;
}

const needs = ["input_requests", "tools"] as const;
const requestedSchema = {
  type: "object",
  properties: { color: { type: "string", enum: ["red", "green", "blue"] } },
  required: ["color"],
};
const createAnswer = (color: string) => ({ json: JSON.stringify({ color }) });

async function elicitInput(
  { host, session }: CaseContext,
  tool: ToolUse,
  message: string,
): Promise<PendingInputRequest> {
  const run = await tool.waitUntilStarted();
  if (!run.supportsElicitation) {
    await session.runUntilIdle();
    throw new SkipError(
      "not_run",
      "The agent does not call the suite's tool over MCP with the elicitation capability.",
    );
  }
  let result: ElicitationResult | undefined;
  void run.elicit({ message, requestedSchema }).then((value) => {
    result = value;
    host.scope.record("tool", `${tool.call.id} elicitation result`, formatValue(value));
  });
  const { value: request } = await host.scope.waitUntil(
    `input_requested with the prompt ${formatValue(message)}`,
    () => session.log.getEvents("inputRequested").find(({ value }) => value.prompt.includes(message)),
  );
  return { request, waitForResult: () => host.scope.waitUntil("the elicitation's result", () => result) };
}

/**
 * Starts a turn, and blocks it on an input request that the scripted tool causes with an MCP elicitation.
 *
 * @throws SkipError if the agent does not support MCP elicitation.
 */
export async function startTurnHeldAtInputRequest(
  context: CaseContext,
): Promise<ActiveTurn & PendingInputRequest & { tool: ToolUse }> {
  const turn = await context.session.startTurnHeldInTool();
  return { ...turn, ...(await elicitInput(context, turn.tool, "Which color?")) };
}

async function expectAccepted(pendingRequest: PendingInputRequest, color: unknown): Promise<void> {
  expectEqual(
    await pendingRequest.waitForResult(),
    { action: "accept", content: { color } },
    "the elicitation's result",
  );
}

/** Input requests, caused by MCP elicitation. */
export const inputRequestCases: HostCase[] = [
  defineCase("input/answer-reaches-the-tool", { covers: ["INPUT-1"], needs }, async (context) => {
    const { session, model } = context;
    const turn = await startTurnHeldAtInputRequest(context);
    expectEqual(
      (parseJson(turn.request.schema) as typeof requestedSchema | undefined)?.properties,
      requestedSchema.properties,
      "the properties in the request's schema",
    );
    const { session: summary } = await session.takeSnapshot();
    expectEqual(
      [summary?.awaitingInput, summary?.status],
      [true, SessionStatus.RUNNING],
      "awaiting_input and status",
    );

    await session.answerInput(turn.request, createAnswer("green"));
    await expectAccepted(turn, "green");
    const secondInputRequest = await elicitInput(context, turn.tool, "Which other color?");
    await session.answerInput(secondInputRequest.request, { declined: true, note: "none" });
    expectEqual(
      (await secondInputRequest.waitForResult()).action,
      "decline",
      "the second elicitation's action",
    );
    await turn.tool.release();
    await session.expectToolResult(turn.tool, "OK");
    (await model.nextRequest()).expectContains(turn.tool, turn.tool.output);
  }),

  defineCase("input/first-answer-wins", { covers: ["INPUT-1"], needs }, async (context) => {
    const { session } = context;
    const turn = await startTurnHeldAtInputRequest(context);
    const answers = await Promise.all(
      ["red", "green", "blue"].map((color) => session.answerInput(turn.request, createAnswer(color))),
    );
    const firstAnswer = session.log.getEvents("inputResolved")[0]?.value;
    await expectAccepted(turn, (parseJson(firstAnswer?.json ?? "") as { color?: string } | undefined)?.color);
    await session.runUntilIdle();
    answers.push(await session.expectNoChange(() => session.answerInput(turn.request, { declined: true })));
    expectEqual(
      answers.map(formatValue),
      answers.map(() => formatValue(firstAnswer)),
      "the first answer, in every response",
    );
  }),

  defineCase("input/invalid-answer", { covers: ["INPUT-2", "INPUT-1"], needs }, async (context) => {
    const { session } = context;
    const turn = await startTurnHeldAtInputRequest(context);
    await session.expectNoChange(async () => {
      for (const json of ["{", "{}", '"red"', createAnswer("mauve").json])
        await expectRefusal(session.answerInput(turn.request, { json }), "invalid_request");
      await expectRefusal(
        session.answerInput({ id: "no-such-input" }, createAnswer("red")),
        "input_not_found",
      );
    });
    await session.answerInput(turn.request, createAnswer("red"));
    await expectAccepted(turn, "red");
  }),

  defineCase("input/text-never-answers-it", { covers: ["INPUT-3"], needs }, async (context) => {
    const { host, session } = context;
    const turn = await startTurnHeldAtInputRequest(context);
    const createContent = () => [createAnswer("red").json];
    const steer = await session.steer("S1", { content: createContent });
    const textMessages = [
      steer,
      await session.steer("S2", { timing: "NOW" }),
      await session.send("Q", { content: createContent }),
    ];
    if (host.hasFeature("queue_editing")) await session.updateMessage(steer, change.edit("red"));
    await (await host.openSession()).runTurn();
    await session.expectStored(textMessages, { state: ["STEERING", "QUEUED"] });

    await session.answerInput(turn.request, createAnswer("blue"));
    await expectAccepted(turn, "blue");
    await session.runUntilIdle();
    session.expectDelivered(...textMessages);
  }),

  ...(["stop", "interrupt"] as const).map((cause) =>
    defineCase(
      `input/cancelled-by-${cause}`,
      { covers: ["INPUT-4"], needs: cause === "stop" ? needs : [...needs, cause] },
      async (context) => {
        const { session } = context;
        const turn = await startTurnHeldAtInputRequest(context);
        await (cause === "stop" ? session.stop(turn) : session.interrupt("I"));
        await session.ends(turn, cause === "stop" ? "STOPPED" : "INTERRUPTED");
        const lateAnswer = await session.answerInput(turn.request, createAnswer("red"));
        expectThat(
          lateAnswer?.cancelled,
          "a later AnswerInput to return the cancellation",
          formatValue(lateAnswer),
        );
      },
    ),
  ),

  defineCase("input/answer-races-a-stop", { covers: ["INPUT-1", "INPUT-4"], needs }, async (context) => {
    const { session } = context;
    const turn = await startTurnHeldAtInputRequest(context);
    const [answer] = await Promise.all([
      session.answerInput(turn.request, createAnswer("red")),
      session.stop(turn),
    ]);
    await session.ends(turn, "STOPPED");
    expectEqual(
      session.log.getEvents("inputResolved").map(({ value }) => formatValue(value)),
      [formatValue(answer)],
      "the input_resolved events",
    );
  }),

  defineCase(
    "input/graceful-stop-keeps-it-open",
    { covers: ["INPUT-3"], needs: [...needs, "graceful_stop"] },
    async (context) => {
      const { session } = context;
      const turn = await startTurnHeldAtInputRequest(context);
      await session.stop(turn, { graceful: true });
      await session.answerInput(turn.request, createAnswer("red"));
      await expectAccepted(turn, "red");
      await turn.tool.release();
      await session.expectToolResult(turn.tool, "OK");
      await session.ends(turn, "STOPPED");
    },
  ),

  defineCase(
    "input/guest-cannot-answer",
    { covers: ["AUTH-4"], needs: [...needs, "guest token"] },
    async (context) => {
      const { host, session } = context;
      const turn = await startTurnHeldAtInputRequest(context);
      await session.expectNoChange(() =>
        expectRefusal(
          host.createGuestClient(session).answerInput(turn.request, createAnswer("red")),
          "permission_denied",
        ),
      );
      await session.stop(turn);
    },
  ),

  defineCase(
    "input/crash",
    { covers: ["INPUT-5"], needs: [...needs, "durable", "restarts", "resumes_turns"] },
    async (context) => {
      const { host, session } = context;
      const turn = await startTurnHeldAtInputRequest(context);
      const steer = await session.steer("S");
      await host.crashAndRestart();
      await session.expectStored(steer, { state: ["STEERING", "QUEUED"] });
      const answer = await session.answerInput(turn.request, createAnswer("green"));
      expectThat(answer && !answer.cancelled, "the request to stay open under its id", formatValue(answer));
      // Before MCP revision 2026-07-28, an elicitation cannot outlive its connection.
      const isResumable = !turn.tool.run?.isCancelled;
      if (isResumable) await expectAccepted(turn, "green");
      await session.runUntilIdle();
      if (isResumable) await session.expectToolResult(turn.tool, "OK");
      await session.ends(turn, "COMPLETED");
      session.expectDelivered(steer);
    },
  ),
];

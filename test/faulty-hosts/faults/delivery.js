import {
  defineFault,
  getSnapshot,
  isSteer,
  neverAbortedSignal,
  rewriteField,
  rewriteReports,
  rewriteResponse,
  rewriteSend,
  updateQueue,
} from "./builders.js";

const getIds = (messages) => messages.map(({ id }) => id);
const createUserMessage = (text) => ({ role: "user", content: [{ type: "text", text }] });

/** Moves a newly sent message to the front of its queue group. */
async function moveToFront(response, { sessionId, messageId }, send) {
  const { queue = [] } = await getSnapshot({ sessionId }, send);
  const firstInGroup = queue.find(
    ({ state, group }) => state === response.message?.state && group === response.message.group,
  );
  if (firstInGroup && firstInGroup.id !== messageId)
    await send(
      { sessionId, messageId, requestId: messageId, revision: 1, move: { beforeMessageId: firstInGroup.id } },
      "UpdateMessage",
    );
  return response;
}

export default [
  defineFault(
    "ORDER-1",
    "order/arrival-not-ids",
    "runs the newest message first",
    rewriteResponse("SendMessage", moveToFront),
  ),
  defineFault("ORDER-2", "order/queue-runs-unasked", "stalls after the first turn", {
    run: async (turn, loop) => {
      for await (const { entry } of turn.history())
        if (entry.case === "turnEnded") return new Promise(() => {});
      return loop.run(turn);
    },
  }),
  defineFault(
    "ORDER-3",
    "order/front-passes-back",
    "opens one turn with all the queued messages",
    rewriteSend(async (body, send) => {
      const turnId = (await getSnapshot(body, send)).transcript?.findLast(
        ({ turnEnded }) => turnEnded,
      )?.turnId;
      return body.mode === "MODE_QUEUE" && turnId ? { mode: "MODE_STEER", turnId } : {};
    }),
  ),
  defineFault(
    "ORDER-4",
    "order/steers-and-interrupts-keep-rank",
    "sends a turn's messages to the model in reverse order",
    {
      turn: (turn) => ({ input: turn.input.toReversed() }),
    },
  ),
  defineFault("DELIVER-1", "deliver/only-taken-messages-are-sent", "omits the reason of a held message", {
    reviver: (value) => (value?.state === "MESSAGE_STATE_HELD" ? { ...value, reason: undefined } : value),
  }),
  defineFault("DELIVER-2", "deliver/every-part-in-order", "sends only a message's first part", {
    prompt: (prompt) =>
      prompt.map((message) =>
        message.role === "user" ? { ...message, content: message.content.slice(0, 1) } : message,
      ),
  }),
  defineFault("DELIVER-2", "deliver/metadata-stays-private", "sends a message's metadata to the model", {
    turn: (turn) => ({
      input: turn.input.map((message) => ({
        ...message,
        content: [...message.content, { part: { case: "text", value: JSON.stringify(message.metadata) } }],
      })),
    }),
  }),
  defineFault("STEER-2", "steer/during-tool", "sends a steer twice", {
    prompt: (prompt) =>
      prompt.flatMap((message, index) => (isSteer(message, index, prompt) ? [message, message] : message)),
  }),
  defineFault(
    "DELIVER-3",
    "deliver/only-taken-messages-are-sent",
    "sends queued messages to the model",
    (() => {
      const sentTexts = [];
      return {
        ...rewriteSend(({ content }) => sentTexts.push(content?.[0]?.text ?? "") && {}),
        prompt: (prompt) => [
          ...prompt,
          ...sentTexts
            .slice(-3)
            .filter((text) => !JSON.stringify(prompt).includes(text))
            .map(createUserMessage),
        ],
      };
    })(),
  ),
  defineFault(
    "DELIVER-4",
    "deliver/receipt-waits-for-the-provider",
    "emits a receipt before the model request",
    {
      run: async (turn, loop) =>
        turn
          .emit({ type: "delivered", messageIds: getIds(turn.input) })
          .then(() => loop.run(Object.create(turn, { input: { value: [] } }))),
    },
  ),
  defineFault(
    "DELIVER-4",
    "deliver/steer-receipt-waits-for-the-provider",
    "reports a steer as delivered without sending it",
    {
      prompt: (prompt) => prompt.filter((message, index) => !isSteer(message, index, prompt)),
    },
  ),
  defineFault("DELIVER-5", "deliver/steer-keeps-its-place", "reports step 1 for every message", {
    reviver: (value, key) => (key === "step" && typeof value === "number" ? 1 : value),
  }),
  defineFault("DELIVER-6", "deliver/steer-keeps-its-place", "moves steers to the end of each request", {
    prompt: (prompt) => [
      ...prompt.filter((message, index) => !isSteer(message, index, prompt)),
      ...prompt.filter(isSteer),
    ],
  }),
  defineFault(
    "DELIVER-7",
    "deliver/unanswered-take-is-settled",
    "omits may_have_been_seen",
    rewriteField("mayHaveBeenSeen", () => undefined),
  ),
  defineFault("STEER-1", "steer/joins-its-turn", "takes steers and returns them undelivered", {
    turn: (turn) => ({
      input: turn.input,
      take: () =>
        turn
          .take()
          .then((taken) => turn.emit({ type: "returned", messageIds: getIds(taken) }))
          .then(() => []),
    }),
    capabilities: ({ features }) => ({ features: features.filter((feature) => feature !== "extends_turns") }),
  }),
  defineFault("STEER-2", "steer/during-tool", "takes steers only after the final answer", {
    turn: () => ({ take: async () => [] }),
  }),
  defineFault("STEER-3", "steer/several-in-order", "sends steers to the model in reverse order", {
    turn: (turn) => ({ take: async () => (await turn.take()).toReversed() }),
  }),
  defineFault(
    "STEER-4",
    "steer/waits-for-an-unresolved-take",
    "reports a steer as taken while an earlier take is unresolved",
    rewriteField("state", (state) =>
      state === "MESSAGE_STATE_STEERING" ? "MESSAGE_STATE_PROCESSING" : state,
    ),
  ),
  defineFault("STEER-5", "steer/follows-every-result", "puts a steer inside a tool's result", {
    prompt: (prompt) =>
      prompt.flatMap((message, index) => {
        if (isSteer(message, index, prompt)) return [];
        const followingSteers = prompt
          .slice(index + 1)
          .filter((_, offset) => isSteer(_, index + 1 + offset, prompt));
        if (message.role !== "tool") return message;
        const text = followingSteers.map(({ content }) => content[0].text).join("\n");
        return {
          ...message,
          content: message.content.map((part, partIndex) =>
            partIndex === 0 ? { ...part, output: { ...part.output, value: part.output.value + text } } : part,
          ),
        };
      }),
  }),
  defineFault("STEER-6", "steer/cuts-no-stream", "aborts the model stream for every steer", {
    ...rewriteSend(() => ({ timing: "TIMING_NOW" })),
    ...rewriteField("timing", () => "TIMING_NEXT_STEP"),
  }),
  defineFault("STEER-7", "now/cuts-the-stream", "declares steer_now, and never aborts the model stream", {
    turn: () => ({ cutSignal: neverAbortedSignal }),
  }),
  defineFault("STEER-8", "steer/extends-the-turn", "declares extends_turns, and never extends", {
    capabilities: ({ features }) => ({ features: features.filter((feature) => feature !== "extends_turns") }),
    turn: () => ({ take: async () => [] }),
    ...rewriteField("features", (features) => [...features, "extends_turns"]),
  }),
  defineFault(
    "FALLBACK-1",
    "fallback/after-the-end-runs",
    "omits fallback_reason",
    rewriteField("fallbackReason", () => undefined),
  ),
  defineFault(
    "FALLBACK-2",
    "fallback/after-the-end-fails",
    "queues a steer that has FALLBACK_FAIL",
    rewriteSend(({ fallback }) => ({ fallback: fallback === "FALLBACK_FAIL" ? "FALLBACK_QUEUE" : fallback })),
  ),
  defineFault(
    "FALLBACK-3",
    "fallback/interrupts-no-other-turn",
    "interrupts the running turn instead of the target turn",
    {
      calls: Object.fromEntries(
        ["SendMessage", "Steer"].map((name) => [
          name,
          async (body, send) => {
            const response = await send(body);
            const turnId = (await getSnapshot(body, send)).turn?.id;
            if (body.fallback === "FALLBACK_INTERRUPT")
              await send({ sessionId: body.sessionId, turnId, queue: "QUEUE_POLICY_CONTINUE" }, "StopTurn");
            return response;
          },
        ]),
      ),
    },
  ),
  defineFault(
    "FILE-1",
    "file/bytes-come-back",
    "returns corrupted file data",
    rewriteResponse("GetFile", (response) => (response.data ? { data: response.data.slice(4) } : response)),
  ),
  defineFault("FILE-2", "file/joins-a-turn", "strips a steer's files", {
    prompt: (prompt) =>
      prompt.map((message, index) =>
        isSteer(message, index, prompt)
          ? { ...message, content: message.content.filter(({ type }) => type === "text") }
          : message,
      ),
  }),
  defineFault("FAIL-1", "fail/answer-ends-early", "treats a truncated response as complete", {
    async model(options, send) {
      const finish = {
        type: "finish",
        finishReason: { unified: "stop", raw: "stop" },
        usage: { inputTokens: {}, outputTokens: {} },
      };
      const forceFinish = new TransformStream({
        transform: (part, controller) =>
          part.type !== "error" && controller.enqueue(part.type === "finish" ? finish : part),
      });
      return { stream: (await send(options)).stream.pipeThrough(forceFinish) };
    },
  }),
  defineFault("FAIL-2", "fail/rate-limit-burns-nothing", "runs the queue after a failure", {
    run: (turn, loop) =>
      loop.run(turn).catch(() => turn.emit({ type: "delivered", messageIds: getIds(turn.input) })),
  }),
  defineFault("FAIL-3", "fail/poison-message", "holds a message that the provider refused", {
    run: (turn, loop) =>
      loop.run(turn).catch((error) => Promise.reject(Object.assign(error, { code: "provider_unavailable" }))),
  }),
  defineFault(
    "FAIL-4",
    "fail/dropped-connections-open-no-more-turns",
    "releases a failed turn's messages automatically",
    (() => {
      let release;
      return {
        ...rewriteSend((body, send) => {
          release = () => updateQueue(body, send, "RELEASE").catch(() => {});
          return {};
        }),
        frames(frame) {
          if (frame.events?.some(({ turnEnded }) => turnEnded?.failure)) void release();
          return [frame];
        },
      };
    })(),
  ),
  defineFault(
    "TOOL-1",
    "tool/error-is-reported-as-one",
    "reports a failed tool as successful",
    rewriteReports((report) => (report.type === "toolResult" ? { ...report, outcome: 1 } : report)),
  ),
  defineFault("TOOL-2", "tool/result-is-the-tools-own", "reports a call only with its result", {
    turn(turn) {
      const bufferedCalls = [];
      return {
        emit(...reports) {
          bufferedCalls.push(...reports.filter(({ type }) => type === "toolCall"));
          const otherReports = reports.filter(({ type }) => type !== "toolCall");
          return turn.emit(
            ...(otherReports[0]?.type === "toolResult" ? bufferedCalls.splice(0) : []),
            ...otherReports,
          );
        },
      };
    },
  }),
  defineFault("TOOL-3", "stop/aborts-the-tool", "leaves a cancelled call unanswered", {
    prompt: (prompt) =>
      prompt.filter(({ role, content }) => role !== "tool" || content[0].output.type !== "error-text"),
  }),
  defineFault(
    "TOOL-4",
    "approval/tool-waits-for-it",
    "requests approval, and runs the tool without waiting for it",
    {
      turn: (turn) => ({
        approve: (callId) => turn.approve(callId).catch(() => {}) && turn.emit().then(() => true),
      }),
    },
  ),
  defineFault(
    "TOOL-5",
    "approval/text-never-answers-it",
    "treats any message as an approval",
    rewriteSend(async (body, send) => {
      const approvalId = (await getSnapshot(body, send)).turn?.approvals?.[0].id;
      if (approvalId) await send({ sessionId: body.sessionId, approvalId, approved: true }, "AnswerApproval");
      return {};
    }),
  ),
];

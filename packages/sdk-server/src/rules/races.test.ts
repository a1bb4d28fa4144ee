import { Fallback, MessageState, Mode, Receipt, Steering, ToolOutcome, textOf } from "@midturn/protocol";
import { describe, expect, it, vi } from "vitest";
import { getInputKey } from "./commands.js";
import { SessionSimulation } from "./testing/simulation.js";

vi.useFakeTimers({ toFake: ["Date"], now: 1_000_000 });

const { QUEUE, STEER, COLLECT, CONTEXT, IF_IDLE, INTERRUPT } = Mode;
const capabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.HISTORY,
  features: [
    "extends_turns",
    "reports_steps",
    "resumes_turns",
    "rewind",
    "context_messages",
    "input_requests",
    "agent_turns",
  ],
  options: { model: { choices: ["small", "large"] } },
};

const createSendAction = (id, mode = QUEUE, fields = {}) => ({ kind: "send", id, mode, ...fields });
const createRewindAction = (id, replacedId, fields = {}) => ({
  kind: "rewind",
  id,
  replacedId,
  mode: QUEUE,
  ...fields,
});
const createAdvanceTimeAction = (durationMs) => ({ kind: "advanceTime", durationMs });
const stopAction = { kind: "stop", hold: true, graceful: false };
const startAnswerActions = ["stepStarted", "delivered", "text"];
const completeTurnActions = [...startAnswerActions, "finish"];
const inputRequestActions = [createSendAction("a"), ...startAnswerActions, "toolCall", "requestInput"];

/** Creates a session whose `perform` applies actions, or action kinds, and returns the last decision. */
async function createSession(settings = {}) {
  const simulation = await SessionSimulation.create({ capabilities, ...settings });
  return {
    simulation,
    async perform(...actions) {
      let decision;
      for (const action of actions)
        decision = await simulation.performAction({
          candidateIndex: 1,
          ...(action.kind ? action : { kind: action }),
        });
      await simulation.checkStore();
      return decision;
    },
    getTurn: () => simulation.view.turn,
    getRefusals: () => [...simulation.checker.outcomes].filter((outcome) => outcome.startsWith("refused")),
    listQueue: () =>
      simulation.view.queue.map(({ id, state, reason }) => `${id} ${MessageState[state]} ${reason}`.trim()),
    listTranscript: () => simulation.view.transcript.map(({ entry }) => entry.value.id ?? entry.case),
  };
}

describe("rewind", () => {
  it("ends a stopping turn, and rejects its late output", async () => {
    const session = await createSession();
    await session.perform(createSendAction("a"), ...startAnswerActions, createSendAction("q"), {
      ...stopAction,
      hold: false,
      graceful: true,
    });
    const run = { turnId: session.getTurn().id, number: 1 };
    await session.perform(createRewindAction("b", "a"));

    expect(session.listQueue()).toEqual(["b PROCESSING", "q HELD rewound"]);
    expect(session.listTranscript()).toEqual([]);
    await expect(
      session.simulation.apply({ type: "report", run, reports: [{ type: "text", text: "late" }] }),
    ).rejects.toThrow("no longer current");
  });

  it.each([
    ["b", ["a", "step", "turnEnded", "contextCompacted"]],
    ["a", []],
  ])(
    "keeps a compaction only if it precedes the replaced message %s",
    async (replacedId, expectedEntries) => {
      const session = await createSession();
      await session.perform(
        createSendAction("a"),
        ...completeTurnActions,
        createSendAction("b"),
        "compact",
        ...completeTurnActions,
        createRewindAction("c", replacedId),
        "crash",
      );
      expect(session.listTranscript()).toEqual(expectedEntries);
    },
  );

  it("keeps the open step that precedes a replaced steer", async () => {
    const session = await createSession();
    await session.perform(
      createSendAction("a"),
      ...startAnswerActions,
      createSendAction("s", STEER),
      "take",
      "delivered",
      createRewindAction("b", "s"),
    );
    expect(session.listTranscript()).toEqual(["a", "step"]);
  });

  it("ignores duplicates of a removed message and of the rewind, and refuses a second replacement", async () => {
    const session = await createSession();
    await session.perform(
      createSendAction("a"),
      ...completeTurnActions,
      createRewindAction("b", "a"),
      ...completeTurnActions,
    );
    await session.perform(
      { kind: "resend", candidateIndex: 0 },
      { kind: "resend", candidateIndex: 1 },
      createRewindAction("c", "a"),
    );
    expect(session.listTranscript()).toEqual(["b", "step", "turnEnded"]);
    expect(session.getRefusals()).toEqual(["refused message_not_found"]);
  });

  it.each([
    ["session_busy", { mode: IF_IDLE }],
    ["invalid_request", { mode: CONTEXT }],
    ["permission_denied", { sender: "guest" }],
  ])("changes nothing when refused with %s", async (reason, fields) => {
    const session = await createSession({ guestPermission: "steer" });
    await session.perform(createSendAction("a"), ...startAnswerActions, createRewindAction("b", "a", fields));
    expect([session.getRefusals(), session.listTranscript()]).toEqual([[`refused ${reason}`], ["a"]]);
  });
});

describe("a context message", () => {
  it("does not extend a final answer, and joins the next turn", async () => {
    const session = await createSession();
    await session.perform(
      createSendAction("a"),
      ...startAnswerActions,
      createSendAction("x", CONTEXT),
      "stepEnded",
      "take",
      "finish",
      "crash",
    );
    expect([session.getTurn(), session.listQueue()]).toEqual([undefined, ["x QUEUED"]]);

    await session.perform(createSendAction("b"));
    expect([session.getTurn().messageIds, session.listQueue()]).toEqual([
      ["b"],
      ["x PROCESSING", "b PROCESSING"],
    ]);
  });

  it("is taken together with a steer, in rank order", async () => {
    const session = await createSession();
    const { messages } = await session.perform(
      createSendAction("a"),
      ...startAnswerActions,
      createSendAction("x", CONTEXT),
      createSendAction("s", STEER),
      "stepEnded",
      "take",
    );
    expect([...messages.keys()]).toEqual(["x", "s"]);
  });

  it.each([
    ["stop", [stopAction, "finish"], "turn_stopped"],
    ["failure", [{ kind: "fail", code: "provider_unavailable" }], "turn_failed"],
  ])("is not held by a %s, whether it is taken or waiting", async (_, actions, reason) => {
    const session = await createSession();
    await session.perform(
      createSendAction("a"),
      ...startAnswerActions,
      "toolCall",
      createSendAction("x", CONTEXT),
      "toolResult",
      "stepEnded",
      "take",
    );
    expect(session.listQueue()).toEqual(["x PROCESSING"]);

    await session.perform(createSendAction("y", CONTEXT), createSendAction("q"), ...actions);
    expect([session.getTurn(), session.listQueue()]).toEqual([
      undefined,
      ["x QUEUED", "y QUEUED", `q HELD ${reason}`],
    ]);
  });

  it("cannot fill the queue", async () => {
    const session = await createSession();
    await session.perform(
      ...Array.from({ length: 12 }, (_, index) => createSendAction(`x${index}`, CONTEXT)),
      createSendAction("a"),
    );
    expect([session.getRefusals(), session.listQueue().length, session.getTurn().messageIds]).toEqual([
      ["refused queue_full"],
      7,
      ["a"],
    ]);
  });

  it("requires the steer permission", async () => {
    const session = await createSession();
    await session.perform(createSendAction("x", CONTEXT, { sender: "guest" }));
    expect(session.getRefusals()).toEqual(["refused permission_denied"]);
  });
});

describe("a burst of COLLECT messages", () => {
  it("starts collectDebounceMs after its last message, despite an edit and a crash", async () => {
    const session = await createSession({ collectDebounceMs: 100 });
    await session.perform(
      createSendAction("a", COLLECT),
      createAdvanceTimeAction(99),
      createSendAction("b", COLLECT),
      createAdvanceTimeAction(99),
    );
    await session.perform({ kind: "update", changeKind: "edit" }, "crash", createSendAction("i", IF_IDLE));
    expect([session.getTurn(), session.getRefusals()]).toEqual([undefined, ["refused session_busy"]]);

    await session.perform(createAdvanceTimeAction(1));
    expect(session.getTurn().messageIds).toEqual(["a", "b"]);
  });

  it("is delayed by at most five times collectDebounceMs", async () => {
    const session = await createSession({ collectDebounceMs: 100 });
    for (let index = 0; index < 6; index++)
      await session.perform(createSendAction(`m${index}`, COLLECT), createAdvanceTimeAction(83));
    await session.perform(createSendAction("m6", COLLECT), createAdvanceTimeAction(1));
    expect(session.getTurn()).toBeUndefined();

    await session.perform(createAdvanceTimeAction(1));
    expect(session.getTurn().messageIds).toHaveLength(7);
  });

  it.each([
    ["other options", { model: "large" }],
    ["another sender who lacks the steer permission", { sender: "guest" }],
  ])("ends immediately at a message with %s", async (_, fields) => {
    const session = await createSession({ collectDebounceMs: 100 });
    await session.perform(
      createSendAction("a", COLLECT),
      createSendAction("x", CONTEXT),
      createSendAction("b", COLLECT),
      createSendAction("c", COLLECT, fields),
    );
    expect(session.getTurn().messageIds).toEqual(["a", "b"]);
  });

  it("includes another sender who has the steer permission", async () => {
    const session = await createSession({ guestPermission: "steer" });
    await session.perform(
      createSendAction("a"),
      createSendAction("b", COLLECT),
      createSendAction("c", COLLECT, { sender: "guest" }),
      ...completeTurnActions,
    );
    expect(session.getTurn()).toMatchObject({ sender: "owner", messageIds: ["b", "c"] });
  });
});

describe("message options", () => {
  it("make a steer fall back if they differ, and persist across the fallback and a crash", async () => {
    const session = await createSession();
    await session.perform(
      createSendAction("a"),
      createSendAction("s", STEER, { model: "large" }),
      "crash",
      ...completeTurnActions,
      "crash",
    );
    expect(session.getTurn().options).toEqual({ model: "large" });
    expect(session.simulation.view.queue).toMatchObject([{ id: "s", fallbackReason: "options_differ" }]);
  });

  it("are refused for an undeclared choice", async () => {
    const session = await createSession();
    await session.perform(createSendAction("a", QUEUE, { model: "medium" }));
    expect(session.getRefusals()).toEqual(["refused invalid_request"]);
  });
});

describe("an input request", () => {
  const answerAction = { kind: "answerInput", json: '"first"' };

  it("keeps the first answer across a crash, and blocks steers while it is open", async () => {
    const session = await createSession();
    await session.perform(...inputRequestActions, createSendAction("s", STEER), "take", "crash");
    expect(session.listQueue()).toEqual(["s STEERING"]);

    const { consumedAnswer } = await session.perform(
      answerAction,
      { ...answerAction, json: '"second"' },
      "crash",
      "consumeInput",
    );
    expect(consumedAnswer.json).toBe('"first"');
  });

  it("is not resumed after a crash once its answer is consumed", async () => {
    const session = await createSession();
    await session.perform(...inputRequestActions, answerAction, "consumeInput", "crash");
    expect(session.simulation.view.transcript.at(-1).entry.value.results).toMatchObject([
      { outcome: ToolOutcome.UNKNOWN },
    ]);
  });

  it.each([
    ["before", [answerAction, stopAction], { cancelled: false, json: '"first"' }],
    ["after", [stopAction, answerAction], { cancelled: true, json: "" }],
  ])(
    "does not continue its call when the answer arrives just %s a stop",
    async (_, actions, expectedAnswer) => {
      const session = await createSession();
      await session.perform(...inputRequestActions, ...actions);
      const { store, state, inputIds } = session.simulation;
      expect((await store.getRequest(state.logId, getInputKey(inputIds[0]))).inputAnswer).toMatchObject(
        expectedAnswer,
      );
      expect(state.run.pendingInputs).toEqual([]);

      const { entries } = await session.perform("finish");
      expect(entries[0].entry.entry.value.results).toMatchObject([{ outcome: ToolOutcome.CANCELLED }]);
    },
  );

  it("releases the turn of a draining host", async () => {
    const session = await createSession();
    await session.perform(...inputRequestActions, "deploy");
    expect([session.simulation.state.run.host, session.getTurn().inputRequests.length]).toEqual(["", 1]);
  });
});

describe("a turn request", () => {
  it("starts one turn after the queued messages, also after a crash", async () => {
    const session = await createSession();
    await session.perform(
      createSendAction("a", QUEUE, { model: "large" }),
      "requestTurn",
      "requestTurn",
      createSendAction("q"),
      "crash",
      ...completeTurnActions,
    );
    expect(session.getTurn().messageIds).toEqual(["q"]);

    await session.perform(...completeTurnActions);
    expect(session.getTurn()).toMatchObject({ sender: "owner", messageIds: [], options: { model: "large" } });
    await session.perform(...completeTurnActions);
    expect(session.getTurn()).toBeUndefined();
  });

  it("is discarded by a stop that holds the queue", async () => {
    const session = await createSession();
    await session.perform(createSendAction("a"), ...startAnswerActions, "requestTurn", stopAction, "finish");
    expect(session.getTurn()).toBeUndefined();
  });

  it("starts no turn for context that another turn has taken", async () => {
    const session = await createSession();
    await session.perform(
      createSendAction("a"),
      ...startAnswerActions,
      { kind: "requestTurn", context: "Done." },
      createSendAction("q"),
      "finish",
    );
    expect(session.simulation.view.queue).toMatchObject([{ mode: CONTEXT, sender: "" }, { id: "q" }]);

    await session.perform(...completeTurnActions);
    expect(session.getTurn()).toBeUndefined();
  });
});

it("lets a sender with the steer permission steer a turn, but not end it", async () => {
  const session = await createSession({ guestPermission: "steer" });
  const sender = "guest";
  await session.perform(
    createSendAction("a"),
    ...startAnswerActions,
    createSendAction("s", STEER, { sender, fallback: Fallback.INTERRUPT }),
    "take",
  );
  expect(session.listQueue()).toEqual(["s PROCESSING"]);

  await session.perform(
    { kind: "returned", candidateIndex: 0 },
    createSendAction("i", INTERRUPT, { sender }),
    { ...stopAction, sender },
  );
  expect(session.simulation.view.queue.map(({ fallbackReason }) => fallbackReason)).toEqual([
    "steer_undelivered",
    "not_permitted",
  ]);
  expect([session.getTurn().stopping, session.getRefusals()]).toEqual([
    undefined,
    ["refused permission_denied"],
  ]);
});

it("does not split text at a source or a data part", async () => {
  const session = await createSession();
  await session.perform(
    createSendAction("a"),
    ...startAnswerActions,
    { kind: "outputPart", candidateIndex: 0 },
    "text",
    { kind: "outputPart", candidateIndex: 1 },
    "text",
  );
  const { step } = session.getTurn();
  expect([step.parts.map(({ part }) => part.case), textOf(step)]).toEqual([
    ["text", "source", "data"],
    "1 1 1 ",
  ]);
});

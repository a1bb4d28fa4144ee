import { MessageState, StepOutcome, ToolOutcome, TurnEndReason } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import { findBreaches } from "./check.js";

const { QUEUED, HELD, PROCESSING, DELIVERED, WITHDRAWN } = MessageState;
const createStatus = (id, state) => ["queueStatus", { message: { id, state } }];
const createResult = (callId, outcome) => ["toolResult", { callId, outcome, output: `${callId} done` }];
const createStep = (requestName, ...events) => [
  ["stepStarted", {}],
  ["textDelta", { text: `${requestName} ` }],
  ...events,
  ["stepEnded", { outcome: StepOutcome.FINISHED }],
];
const createTurn = (id, ...steps) => [
  ["turnStarted", { messageIds: [id], options: { model: "default" } }, `turn-${id}`],
  createStatus(id, PROCESSING),
  createStatus(id, DELIVERED),
  ...steps.flat(),
  ["turnEnded", { reason: TurnEndReason.COMPLETED }],
];

/** A valid run: "a" calls a tool and is steered by "s", then "b" and "c" run, and "w" is withdrawn. */
function createFixture() {
  const createSnapshot = () => ({ sequence: 32, queue: [], transcript: ["b", "c"] });
  return {
    sends: { a: "queue", b: "queue", s: "steer", c: "queue", w: "queue" },
    overrides: {},
    outcomes: { w: "withdrawn" },
    log: [
      ...["b", "c", "w"].map((id) => createStatus(id, QUEUED)),
      createStatus("w", WITHDRAWN),
      ...createTurn(
        "a",
        createStep("r0", ["toolCall", { id: "r0-0" }], createResult("r0-0", ToolOutcome.OK)),
        [createStatus("s", PROCESSING), createStatus("s", DELIVERED)],
        createStep("r1"),
      ),
      ...createTurn("b", createStep("r2")),
      ...createTurn("c", createStep("r3")),
    ],
    prompts: ["a", "as", "asb", "asbc"],
    toolRuns: ["r0-0"],
    session: {
      answers: [],
      receivedEvents: [],
      restores: [],
      checkpoints: [],
      view: createSnapshot(),
      stored: createSnapshot(),
    },
  };
}

// An event's time is its index in the log, and a request's time is that of its first output.
const toEvent = ([kind, value, turnId], time) => ({
  sequence: time + 1,
  time,
  turnId,
  event: { case: kind, value },
});

function buildRecord({
  sends,
  outcomes,
  log,
  prompts,
  toolRuns,
  session,
  stalls = [],
  refusals = [],
  overrides,
}) {
  const requests = prompts.map((texts, index) => ({
    ...{
      name: `r${index}`,
      host: "a1",
      session: "s",
      userTexts: [...texts],
      contextTexts: [],
      model: "default",
    },
    ...overrides[`r${index}`],
    time: log.findIndex(([, value]) => value.text === `r${index} `),
  }));
  const sendRecords = Object.entries(sends).map(([id, mode]) => ({
    ...{ id, mode, model: "default", startTime: 10, endTime: 10, ...overrides[id] },
    outcome: id in outcomes ? outcomes[id] : "acknowledged",
  }));
  return {
    sessions: [{ ...session, id: "s", sends: sendRecords, events: log.map(toEvent) }],
    requests,
    toolRuns: toolRuns.map((callId) => ({ callId, time: 10, ...overrides[callId] })),
    refusals,
    stalls,
    failures: [],
  };
}

function findBreachesAfter(mutate) {
  const fixture = createFixture();
  const findIndex = (kind, occurrence = 0) =>
    fixture.log.flatMap(([eventKind], index) => (eventKind === kind ? [index] : [])).at(occurrence);
  mutate(fixture, findIndex);
  return findBreaches(buildRecord(fixture)).map(({ kind, text }) => `${kind}: ${text}`);
}

function swapLastTurns(fixture, findIndex) {
  const swapped = [...createTurn("c", createStep("r2")), ...createTurn("b", createStep("r3"))];
  fixture.log.splice(findIndex("turnStarted", 1), Infinity, ...swapped);
  fixture.prompts = ["a", "as", "asc", "ascb"];
}

it("accepts a valid record, in which a steer overtakes a queued message", () => {
  expect(findBreachesAfter(() => {})).toEqual([]);
});

it("allows a message to overtake one that was held when it was taken", () => {
  const breaches = findBreachesAfter((fixture, findIndex) => {
    swapLastTurns(fixture, findIndex);
    fixture.log.splice(findIndex("turnStarted", 1), 0, createStatus("b", HELD));
  });
  expect(breaches).toEqual([]);
});

it("allows a request from a fenced host if none of the response is stored", () => {
  expect(findBreachesAfter(({ prompts }) => prompts.push("a"))).toEqual([]);
});

describe("a send, an event and a tool run that the final log lacks", () => {
  const findBreachesWithRestore = (window, backupSequence) =>
    findBreachesAfter(({ sends, toolRuns, session }) => {
      sends.x = "queue";
      toolRuns.push("r0-1");
      session.receivedEvents.push(toEvent(createStatus("x", QUEUED), 10));
      session.restores.push({ window, backupSequence });
    });

  it("are allowed between a backup and its restore", () => {
    expect(findBreachesWithRestore({ startTime: 5, endTime: 15 }, 5)).toEqual([]);
  });

  it("are breaches before the backup or after the restore", () => {
    expect(findBreachesWithRestore({ startTime: 15, endTime: 20 }, 15)).toHaveLength(3);
    expect(findBreachesWithRestore({ startTime: 1, endTime: 2 }, 1)).toHaveLength(3);
  });
});

it.each([
  ["lost: s: x is undefined, and the model lacks it", ({ sends }) => (sends.x = "queue")],
  [
    "lost: s: s is DELIVERED, and the model lacks it",
    (fixture) => (fixture.prompts = ["a", "a", "ab", "abc"]),
  ],
  [
    "lost: s: event 1 was received, and is not in the log",
    ({ session }) => session.receivedEvents.push(toEvent(createStatus("x", QUEUED), 0)),
  ],
  ["unwanted: s: c was withdrawn, and the model has it", ({ outcomes }) => (outcomes.c = "withdrawn")],
  ["unwanted: s: c was refused, and the model has it", ({ outcomes }) => (outcomes.c = "refused")],
  ["doubled: s: request r4 contains s twice", ({ prompts }) => prompts.push("sas")],
  ["doubled: s: c was delivered twice", ({ log }) => log.push(createStatus("c", DELIVERED))],
  ["order: s: c overtook b", swapLastTurns],
  ["order: s: s overtook b", ({ sends }) => (sends.b = "interrupt")],
  ["order: s: request r1 is not a prefix of the conversation", ({ prompts }) => (prompts[1] = "sa")],
  ["tool: s: r0-0 ran 2 times", ({ toolRuns }) => toolRuns.push("r0-0")],
  ["tool: s: r1-0 ran, and the log lacks the call", ({ toolRuns }) => toolRuns.push("r1-0")],
  ["tool: s: r0-0 ran 0 times, and is reported OK", ({ toolRuns }) => toolRuns.pop()],
  [
    "tool: s: r0-0 ran 1 times, and is reported DENIED",
    ({ log }, findIndex) => (log[findIndex("toolResult")] = createResult("r0-0", ToolOutcome.DENIED)),
  ],
  [
    "stale: s: r0-0 has 2 results",
    ({ log }, findIndex) => log.splice(findIndex("toolResult"), 0, createResult("r0-0", ToolOutcome.UNKNOWN)),
  ],
  [
    "stale: s: event 17 is from r0 of host a1",
    ({ log }, findIndex) => log.splice(findIndex("stepEnded", 1), 0, ["textDelta", { text: "r0 " }]),
  ],
  [
    "stale: s: event 16 is from r0 of host a1",
    ({ log }, findIndex) => (log[findIndex("textDelta", 1)] = ["textDelta", { text: "r0 " }]),
  ],
  ["stale: s: event 33 is from r3 of host a1", ({ log }) => log.push(["textDelta", { text: "r3 " }])],
  ["stuck: s: a turn never ended", ({ log }) => log.pop()],
  ["stuck: s: h is still HELD", ({ log }) => log.push(createStatus("h", HELD))],
  ["stuck: s: c never got a response", ({ outcomes }) => (outcomes.c = undefined)],
  ["stuck: s: no progress", (fixture) => (fixture.stalls = ["s: no progress"])],
  ["stuck: s: the conversation never ended", ({ session }) => (session.view = undefined)],
  [
    "failed: s: a turn failed: Oops",
    ({ log }) => (log.at(-1)[1].failure = { code: "harness_error", message: "Oops" }),
  ],
  [
    "failed: s: a turn that could be resumed ended LOST",
    ({ log }) => (log.at(-1)[1].reason = TurnEndReason.LOST),
  ],
  ["failed: A call has no result", (fixture) => (fixture.refusals = ["A call has no result"])],
  [
    "identity: s: the id turn-a identifies two different events",
    ({ session }) => session.receivedEvents.push(toEvent(["turnStarted", { sender: "other" }, "turn-a"], 4)),
  ],
  [
    "identity: s: the id a1 identifies two different events",
    ({ log, session }) => {
      session.receivedEvents.push(
        toEvent(["approvalRequested", { id: "a1", call: "list_files" }], log.length),
      );
      log.push(["approvalRequested", { id: "a1", call: "drop_database" }]);
    },
  ],
  [
    "identity: s: the cursor c1 got no refusal",
    ({ session }) =>
      session.checkpoints.push({ cursor: "c1", events: [toEvent(createStatus("x", QUEUED), 0)] }),
  ],
  [
    "identity: s: the cursor c1 got cursor_expired",
    ({ log, session }) =>
      session.checkpoints.push({ cursor: "c1", events: [toEvent(log[0], 0)], refusal: "cursor_expired" }),
  ],
  ["view: s: the live view's transcript differs", ({ session }) => (session.view.transcript = ["x", "c"])],
  ["view: s: the live view's transcript differs", ({ session }) => (session.view.transcript = [])],
  ["view: s: the live view's queue differs", ({ session }) => session.view.queue.push({ id: "x" })],
])("reports %s", (breach, mutate) => {
  expect(findBreachesAfter(mutate)).toContainEqual(expect.stringContaining(breach));
});

/** Appends a turn in which "d" replaces "c". */
function addRewind({ sends, overrides, log, prompts }) {
  sends.d = "queue";
  overrides.d = { replaces: "c" };
  log.push(["rewound", { messageId: "c" }], ...createTurn("d", createStep("r4")));
  prompts.push("asbd");
}

/** Appends a turn that the burst "d", "e" opens, with the later context message "x" first. */
function addBurst({ sends, overrides, log, prompts }) {
  Object.assign(sends, { d: "collect", e: "collect", x: "context" });
  overrides.r4 = { contextTexts: ["x"] };
  const ids = ["x", "d", "e"];
  log.push(
    ...ids.map((id) => createStatus(id, QUEUED)),
    ["turnStarted", { messageIds: ["d", "e"], options: { model: "default" } }, "turn-d"],
    ...[PROCESSING, DELIVERED].flatMap((state) => ids.map((id) => createStatus(id, state))),
    ...createStep("r4"),
    ["turnEnded", { reason: TurnEndReason.COMPLETED }],
  );
  prompts.push("asbcxde");
}

/** Adds an answered input request to the call "r0-0". */
function addQuestion({ overrides, log, session }, findIndex) {
  const answer = { inputId: "i", json: "1" };
  const request = { id: "i", call: { id: "r0-0" } };
  log.splice(findIndex("toolResult"), 0, ["inputRequested", request], ["inputResolved", answer]);
  session.answers.push({ ...answer, response: { ...answer } });
  overrides["r0-0"] = { answer: { json: "1" } };
}

const setOpeners =
  (messageIds) =>
  ({ log }, findIndex) =>
    (log[findIndex("turnStarted", -1)][1].messageIds = messageIds);

describe.each([
  [
    "a rewind",
    addRewind,
    [
      ["rewind: s: c was removed, and the model has it", ({ prompts }) => (prompts[4] = "asbcd")],
      ["lost: s: b is DELIVERED, and the model lacks it", ({ prompts }) => (prompts[4] = "asd")],
      [
        "rewind: s: d was acknowledged, and did not remove c",
        ({ log }, findIndex) => log.splice(findIndex("rewound"), 1),
      ],
      ["rewind: s: no send replaced c", ({ overrides }) => delete overrides.d],
      ["rewind: s: c was replaced twice", ({ log }) => log.push(["rewound", { messageId: "c" }])],
      [
        "identity: s: the cursor c1 got no refusal",
        ({ log, session }) => session.checkpoints.push({ cursor: "c1", events: [toEvent(log[0], 0)] }),
      ],
    ],
  ],
  [
    "a burst and a context message",
    addBurst,
    [
      ["burst: s: d opened a turn without e", setOpeners(["d"])],
      ["context: s: a turn was opened by [x]", setOpeners(["x"])],
      ["context: s: a turn was opened by []", setOpeners([])],
      ["context: s: request r4 marks [] as context, not [x]", ({ overrides }) => delete overrides.r4],
      ["order: s: e overtook d", ({ prompts }) => (prompts[4] = "asbcxed")],
      [
        "option: s: e chose the model alternative",
        ({ overrides }) => (overrides.e = { model: "alternative" }),
      ],
      [
        "option: s: request r4 used the model alternative",
        ({ overrides }) => (overrides.r4.model = "alternative"),
      ],
    ],
  ],
  [
    "an input request",
    addQuestion,
    [
      ["input: s: i was resolved 0 times", ({ log }, findIndex) => log.splice(findIndex("inputResolved"), 1)],
      ["input: s: i was resolved 2 times", ({ log }, findIndex) => log.push(log[findIndex("inputResolved")])],
      ["input: s: no client answered i with 1", ({ session }) => session.answers.pop()],
      [
        "input: s: r0-0 received an answer that differs",
        ({ overrides }) => (overrides["r0-0"].answer.json = "2"),
      ],
      [
        "input: s: the response to an answer of i differs",
        ({ session }) => (session.answers[0].response.json = "2"),
      ],
    ],
  ],
])("a record with %s", (_, addFeature, mutations) => {
  it("is valid", () => {
    expect(findBreachesAfter(addFeature)).toEqual([]);
  });

  it.each(mutations)("reports %s", (breach, mutate) => {
    const breaches = findBreachesAfter((fixture, findIndex) => {
      addFeature(fixture, findIndex);
      mutate(fixture, findIndex);
    });
    expect(breaches).toContainEqual(expect.stringContaining(breach));
  });
});

import { isContextMessage, MessageState, Mode, Receipt, Steering } from "@midturn/protocol";
import * as fc from "fast-check";
import { describe, expect, it, vi } from "vitest";
import { maxTries } from "./receipts.js";
import { maxResumes } from "./recovery.js";
import { anyScript } from "./testing/actions.js";
import { SessionSimulation } from "./testing/simulation.js";

// To run more cases: MIDTURN_SEED=7 MIDTURN_RUNS=20000 npx vitest run decide --testTimeout 0
const seed = Number(process.env.MIDTURN_SEED ?? 1);
const numRuns = Number(process.env.MIDTURN_RUNS ?? 250);

const allFeatures = [
  "steer_now",
  "extends_turns",
  "reports_steps",
  "approvals",
  "resumes_turns",
  "rewind",
  "context_messages",
  "input_requests",
  "agent_turns",
];

vi.useFakeTimers({ toFake: ["Date"], now: 1_000_000 });

const createSettingsArbitrary = (steering) =>
  fc.record({
    capabilities: fc
      .record({
        steering: fc.constant(steering),
        receipt: fc.constantFrom(Receipt.MODEL_REQUEST, Receipt.HISTORY, Receipt.INFERRED),
        features: fc.oneof(fc.constant(allFeatures), fc.subarray(allFeatures)),
        options: fc.constant({ model: { choices: ["small", "large"] } }),
        mediaTypes: fc.constant(["image/*"]),
        steerMediaTypes: fc.constantFrom([], ["image/*"]),
      })
      .filter(({ receipt, features }) => receipt !== Receipt.INFERRED || !features.includes("resumes_turns")),
    guestPermission: fc.constantFrom("send", "steer", "control"),
    collectDebounceMs: fc.constantFrom(0, 100),
    maxSteps: fc.constantFrom(1, 2, 50),
  });

/** Harnesses that never make progress. With no client input, a session must still become idle. */
const stalledHarnessScripts = [
  [{ kind: "returned", candidateIndex: 1 }, { kind: "finish" }],
  [{ kind: "finish" }],
  [{ kind: "stepStarted" }, { kind: "stepStarted" }, { kind: "stepStarted" }, { kind: "finish" }],
  [
    { kind: "text", candidateIndex: 1 },
    { kind: "stepStarted" },
    { kind: "answer", candidateIndex: 0, approved: true },
    { kind: "answerInput", candidateIndex: 0 },
    { kind: "crash" },
  ],
  [{ kind: "fail", code: "provider_unavailable" }],
];
const completingHarnessScript = [
  { kind: "delivered", candidateIndex: 1 },
  { kind: "text", candidateIndex: 1 },
  { kind: "finish" },
];

async function runUntilIdle(simulation, harnessScript) {
  await simulation.advanceTime(1000);
  const maxRoundCount = (simulation.state.queue.length + 2) * (maxTries + maxResumes + 1);
  for (let round = 0; simulation.state.turn; round++) {
    expect(round, "turns restart without bound").toBeLessThan(maxRoundCount);
    for (const action of harnessScript) await simulation.performAction(action);
  }
}

const commonOutcomes = [
  ...["COMPLETED", "STOPPED", "INTERRUPTED", "LIMIT", "FAILED", "LOST"].map((reason) => `ended ${reason}`),
  ...["held_by_request", "turn_stopped", "turn_failed", "turn_lost"].map((reason) => `state HELD ${reason}`),
  ...[
    "state UNCONFIRMED no_receipt",
    "state FAILED provider_refused",
    "state FAILED queued_message_replay_failed",
  ],
  ...["state DELIVERED", "state WITHDRAWN", "fell back turn_ended", "fell back not_permitted"],
  ...["too_late", "session_busy", "queue_full", "permission_denied", "move_across_groups"].map(
    (reason) => `refused ${reason}`,
  ),
  ...["idle", "running", "stopping"].map((status) => `rewound ${status}`),
  ...["answered", "cancelled", "consumed", "resumed"].map((outcome) => `input ${outcome}`),
  ...["state HELD rewound", "removed contextCompacted", "refused message_not_found"],
  ...["context taken alone", "burst delayed", "burst with two senders", "agent turn"],
];
const steeringOutcomes = [
  "fell back options_differ",
  "steered without control",
  "state STEERING",
  "fell back steer_undelivered",
  "fell back content_unsteerable",
  "fell back earlier_message_waiting",
];

describe.each([
  ["native", Steering.NATIVE, steeringOutcomes],
  ["emulated", Steering.EMULATED, steeringOutcomes],
  ["no", Steering.NONE, ["fell back steering_unsupported"]],
])("the rules, with %s steering", (_, steering, expectedOutcomes) => {
  it("preserve every invariant under any interleaving of commands, reports and crashes", async () => {
    const outcomes = new Set();
    const property = fc.asyncProperty(
      createSettingsArbitrary(steering),
      anyScript,
      fc.constantFrom(...stalledHarnessScripts),
      async (settings, script, stalledHarnessScript) => {
        const simulation = await SessionSimulation.create({ ...settings, outcomes });
        for (const action of script) await simulation.performAction(action);
        await simulation.restart();
        await runUntilIdle(simulation, stalledHarnessScript);

        // No message was lost: every remaining message can still be released and delivered.
        const remainingIds = simulation.state.queue.map(({ id }) => id);
        for (const id of remainingIds) {
          const queueIndex = simulation.state.queue.findIndex((message) => message.id === id);
          if (queueIndex < 0) continue;
          await simulation.performAction({
            kind: "update",
            changeKind: "release",
            candidateIndex: queueIndex,
          });
          await runUntilIdle(simulation, completingHarnessScript);
        }
        expect(simulation.state.queue.filter((message) => !isContextMessage(message))).toEqual([]);
        await simulation.performAction({ kind: "send", mode: Mode.QUEUE });
        await runUntilIdle(simulation, completingHarnessScript);
        for (const id of remainingIds)
          expect(simulation.checker.messages.get(id).state).toBe(MessageState.DELIVERED);
        await simulation.checkStore();
      },
    );

    await fc.assert(property, { seed, numRuns });
    // Coverage check: the generated cases must have reached each of these outcomes.
    expect([...commonOutcomes, ...expectedOutcomes].filter((outcome) => !outcomes.has(outcome))).toEqual([]);
  });
});

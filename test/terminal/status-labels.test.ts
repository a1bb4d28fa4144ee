import { create } from "@bufbuild/protobuf";
import { CapabilitiesSchema, TurnSchema, UserMessageSchema } from "@midturn/protocol";
import {
  FallbackReason,
  MessageState,
  MidStreamBehavior,
  QueueGroup,
  StateReason,
  Steering,
  ToolOutcome,
  TurnEndReason,
} from "@midturn/sdk-client";
import {
  describeMessage,
  describeReason,
  describeSend,
  describeToolOutcome,
  describeTurnEnd,
} from "@midturn/sdk-client/labels";
import { expect, test } from "vitest";

const createMessage = (fields) => create(UserMessageSchema, fields);
const { QUEUED, HELD, FAILED } = MessageState;

test("every known reason has a description", () => {
  for (const reason of Object.values({ ...FallbackReason, ...StateReason }))
    expect(describeReason(reason)).not.toBe(reason.replaceAll("_", " "));
});

test("every message state, turn end reason and tool outcome has a distinct label", () => {
  for (const [values, describe] of [
    [MessageState, (state) => describeMessage(createMessage({ state }))],
    [TurnEndReason, (reason) => describeTurnEnd({ reason })],
    [ToolOutcome, describeToolOutcome],
  ]) {
    const knownValues = Object.values(values).filter((value) => value > 0);
    expect(new Set(knownValues.map((value) => describe(value).label)).size).toBe(knownValues.length);
    expect(describe(99).label).not.toBe("");
  }
});

test.for([
  [{ state: QUEUED, fallbackReason: "steering_unsupported" }, "queued: this agent can't be steered"],
  [{ state: HELD, reason: "turn_stopped", fallbackReason: "turn_ended" }, "held: the turn was stopped"],
  [{ state: HELD, reason: "over_budget" }, "held: over budget"],
  [{ state: HELD, reason: "constructor" }, "held: constructor"],
  [
    { state: HELD, reason: "turn_failed", failure: { message: "Slow down." } },
    "held: the turn failed (Slow down.)",
  ],
  [{ state: FAILED, mayHaveBeenSeen: true }, "failed: the model may have seen it before"],
])("describes %j", ([fields, text]) => {
  expect(describeMessage(createMessage(fields)).text).toBe(text);
});

const turn = create(TurnSchema);
const createCapabilities = (steering, ...features) =>
  create(CapabilitiesSchema, { steering, features, steerMediaTypes: ["text/*"] });
const nativeSteeringContext = {
  turn,
  capabilities: createCapabilities(Steering.NATIVE, "steer_now", "interrupt"),
};

test.for([
  ["an idle session", { ...nativeSteeringContext, turn: undefined }, "steer", "send"],
  ["native steering", nativeSteeringContext, "default", "steer"],
  ["the setting", { ...nativeSteeringContext, behavior: MidStreamBehavior.QUEUE }, "default", "queue"],
  [
    "a mode that overrides the setting",
    { ...nativeSteeringContext, behavior: MidStreamBehavior.QUEUE },
    "steer_now",
    "steer_now",
  ],
  ["emulated steering", { turn, capabilities: createCapabilities(Steering.EMULATED) }, "default", "queue"],
  ["no steer_now", { turn, capabilities: createCapabilities(Steering.EMULATED) }, "steer_now", "steer"],
  ["no steering", { turn, capabilities: createCapabilities(Steering.NONE) }, "steer", "queue"],
  ["no interrupt", { turn, capabilities: createCapabilities(Steering.NONE) }, "interrupt", "refused"],
  ["an interrupt", nativeSteeringContext, "interrupt", "interrupt"],
  [
    "a stopping turn",
    { ...nativeSteeringContext, turn: create(TurnSchema, { stopping: {} }) },
    "steer",
    "queue",
  ],
  ["a file that can't steer", { ...nativeSteeringContext, mediaTypes: ["image/png"] }, "steer", "queue"],
  [
    "an earlier steer",
    { ...nativeSteeringContext, queue: [createMessage({ state: QUEUED, group: QueueGroup.FRONT })] },
    "steer",
    "queue",
  ],
])("predicts the effect of a send for %s", ([, context, choice, effect]) => {
  expect(describeSend(context, choice).effect).toBe(effect);
});

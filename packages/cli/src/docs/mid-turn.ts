import { Feature, hasFeature, MidStreamBehavior, Steering } from "@midturn/sdk-client";
import { type Block, type Text, text } from "./blocks.js";
import type { AgentInfo } from "./host-info.js";

/** Describes the behavior of each send mode while a turn is running. */
export function describeMidTurn(agent: AgentInfo): Block[] {
  const supportsFeature = (feature: Feature) => hasFeature(agent.capabilities, feature);
  const steerNowText =
    supportsFeature(Feature.STEER_NOW) && agent.capabilities.steering !== Steering.NONE
      ? text`Aborts the model response and joins the turn. Running tools finish, and those not yet started are skipped.`
      : text`The same as ${"MODE_STEER"} alone: this agent cannot abort a model response.`;
  const interruptText = supportsFeature(Feature.INTERRUPT)
    ? text`Ends the turn, and then runs in a new one.`
    : text`Refused with ${"feature_unsupported"}.`;
  const interruptFallbackText = supportsFeature(Feature.INTERRUPT)
    ? text`, and ${"FALLBACK_INTERRUPT"} ends the turn for it.`
    : text`.`;
  return [
    {
      columns: ["Sent with", "While a turn runs"],
      rows: [
        [text`No mode`, describeDefaultMode(agent)],
        [text`${"MODE_QUEUE"}`, text`Waits, and runs in a turn of its own.`],
        [text`${"MODE_STEER"}`, describeSteerMode(agent)],
        [text`${["MODE_STEER", "TIMING_NOW"]}`, steerNowText],
        [text`${"MODE_INTERRUPT"}`, interruptText],
        [text`${"MODE_IF_IDLE"}`, text`Refused with ${"session_busy"}.`],
        ...(supportsFeature(Feature.COLLECT) ? [[text`${"MODE_COLLECT"}`, describeCollectMode(agent)]] : []),
        ...(supportsFeature(Feature.CONTEXT_MESSAGES)
          ? [
              [
                text`${"MODE_CONTEXT"}`,
                text`Joins the turn at its next step, or else the next turn. It never starts or extends one.`,
              ],
            ]
          : []),
      ],
    },
    {
      paragraph: [
        ...text`A steer that can't join its turn falls back: it runs next, ahead of queued messages, and its ${"fallbackReason"} says why. With ${"FALLBACK_FAIL"} it fails instead`,
        ...interruptFallbackText,
        ...text` A stop or a failure holds the waiting messages until ${"UpdateQueue"} releases them.`,
      ],
    },
  ];
}

function describeDefaultMode({ midStreamBehavior }: AgentInfo): Text {
  if (midStreamBehavior === MidStreamBehavior.STEER)
    return text`As ${"MODE_STEER"}, by the agent's current setting.`;
  if (midStreamBehavior === MidStreamBehavior.QUEUE)
    return text`As ${"MODE_QUEUE"}, by the agent's current setting.`;
  return text`Queues or steers, by a setting that the host does not expose. The response's ${"mode"} has the resolved mode.`;
}

function describeCollectMode({ capabilities: { collectDebounceMs } }: AgentInfo): Text {
  return [
    ...text`Waits, and shares one turn with the adjacent messages of this mode.`,
    ...(collectDebounceMs > 0 ? text` An idle session waits ${collectDebounceMs} ms for another one.` : []),
  ];
}

function describeSteerMode({ capabilities }: AgentInfo): Text {
  const finalAnswerBehavior = hasFeature(capabilities, Feature.EXTENDS_TURNS)
    ? "During the final answer, it extends the turn."
    : "During the final answer, it may fall back.";
  switch (capabilities.steering) {
    case Steering.NATIVE:
      return [`Joins the turn at its next step, and cancels nothing. ${finalAnswerBehavior}`];
    case Steering.EMULATED:
      return [`Joins the turn around a tool call, and falls back if it misses them. ${finalAnswerBehavior}`];
    case Steering.NONE:
      return text`Falls back, with ${"steering_unsupported"}.`;
    default:
      return text`Not known to this version of Midturn.`;
  }
}

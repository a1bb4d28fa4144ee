import {
  type Capabilities,
  FallbackReason,
  Feature,
  hasFeature,
  MessageState,
  MidStreamBehavior,
  matchesMediaType,
  QueueGroup,
  Steering,
  type Turn,
  type UserMessage,
} from "@midturn/protocol";
import { createStatusLabel, describeReason, describeSteerWait, type StatusLabel } from "./status-labels.js";

/** The requested send mode. `default` follows the agent's `midStreamBehavior`. */
export type SendChoice = "default" | "queue" | "steer" | "steer_now" | "interrupt" | "collect" | "context";

/** The state that determines how a message is routed. A `SessionSnapshot` is assignable to it. */
export interface SendContext {
  readonly capabilities: Capabilities | undefined;
  readonly turn: Turn | undefined;
  /** The session's queue. @defaultValue `[]` */
  readonly queue?: readonly UserMessage[];
  /** The agent's resolved `midStreamBehavior`. @defaultValue steer if steering is native, otherwise queue */
  readonly behavior?: MidStreamBehavior | undefined;
  /** The media types of the attached files. @defaultValue `[]` */
  readonly mediaTypes?: readonly string[];
  /** The message's options. @defaultValue each option's first choice */
  readonly options?: Readonly<Record<string, string>>;
}

/** The predicted effect of a send. `label` is a verb for a button, such as "steer". */
export interface SendLabel extends StatusLabel {
  /** `refused` means that the agent does not support the mode. */
  readonly effect: "send" | "queue" | "steer" | "steer_now" | "interrupt" | "refused";
}

/** Predicts how the host will route a message sent now. A concurrent change can alter the result. */
export function describeSend(context: SendContext, choice: SendChoice = "default"): SendLabel {
  const { capabilities, turn, mediaTypes = [] } = context;
  const supportsFeature = (feature: Feature) =>
    capabilities !== undefined && hasFeature(capabilities, feature);
  const createLabel = (effect: SendLabel["effect"], label: string, detail: string): SendLabel => {
    const tone = effect === "refused" ? "error" : effect === "queue" ? "waiting" : "active";
    return { ...createStatusLabel(label, detail, tone), effect };
  };
  const createQueueLabel = (detail: string) => createLabel("queue", "queue", detail);

  if (choice === "interrupt" && capabilities && !supportsFeature(Feature.INTERRUPT))
    return createLabel("refused", "stop and send", "this agent can't be interrupted");
  if (choice === "context") {
    return capabilities && !supportsFeature(Feature.CONTEXT_MESSAGES)
      ? createLabel("refused", "add context", "this agent does not accept context messages")
      : createLabel("queue", "add context", "joins the next model request, and starts no turn");
  }
  if (choice === "collect" && capabilities && !supportsFeature(Feature.COLLECT))
    return createLabel("refused", "collect", "this agent does not collect messages");
  if (!turn || !capabilities) return createLabel("send", "send", "starts a turn");
  if (choice === "interrupt") return createLabel("interrupt", "stop and send", "ends this turn, then runs");
  if (choice === "collect")
    return createLabel("queue", "collect", "runs after this turn, with adjacent collected messages");
  if (turn.stopping) return createQueueLabel("runs once the turn has stopped");
  if (choice === "queue") return createQueueLabel("runs after this turn");
  if (capabilities.steering === Steering.NONE)
    return createQueueLabel(describeReason(FallbackReason.STEERING_UNSUPPORTED));

  const steersByDefault = context.behavior
    ? context.behavior === MidStreamBehavior.STEER
    : capabilities.steering === Steering.NATIVE;
  if (choice === "default" && !steersByDefault) return createQueueLabel("runs after this turn");
  if (!mediaTypes.every((type) => matchesMediaType(capabilities.steerMediaTypes, type)))
    return createQueueLabel(describeReason(FallbackReason.CONTENT_UNSTEERABLE));
  if (
    capabilities.options.some(
      ({ name, choices }) => (context.options?.[name] ?? choices[0]) !== turn.options[name],
    )
  )
    return createQueueLabel(describeReason(FallbackReason.OPTIONS_DIFFER));
  const isQueuedAhead = ({ state, group, sender }: UserMessage) =>
    state === MessageState.QUEUED && group === QueueGroup.FRONT && sender === turn.sender;
  if (context.queue?.some(isQueuedAhead))
    return createQueueLabel(describeReason(FallbackReason.EARLIER_MESSAGE_WAITING));
  if (choice === "steer_now" && supportsFeature(Feature.STEER_NOW))
    return createLabel("steer_now", "steer now", describeSteerWait(turn, true));
  if (capabilities.steering === Steering.EMULATED && turn.approvals.length + turn.inputRequests.length === 0)
    return createLabel("steer", "steer", "joins the turn at its next tool call, or else queues");
  return createLabel("steer", "steer", describeSteerWait(turn, false));
}

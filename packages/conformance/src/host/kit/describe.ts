import { type DescMessage, type MessageShape, toJsonString } from "@bufbuild/protobuf";
import type { ConnectError } from "@connectrpc/connect";
import { codeToString } from "@connectrpc/connect/protocol-connect";
import {
  MessageState,
  QueuePolicy,
  RefusalDetailSchema,
  type SessionEvent,
  StepOutcome,
  ToolOutcome,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import { type Item, textOf } from "../../provider/index.js";
import { truncateText } from "../../text/truncate.js";

/** Formats a value as single-line JSON, truncated to 600 characters. */
export function formatValue(value: unknown): string {
  return truncateText(
    JSON.stringify(value, (key, field) => (key === "$typeName" ? undefined : field)) ?? "nothing",
    600,
  );
}

/** Formats a Protobuf message as single-line JSON, truncated to 1,200 characters. */
export function formatProto<Desc extends DescMessage>(
  schema: Desc,
  value: MessageShape<Desc> | undefined,
): string {
  return value ? truncateText(toJsonString(schema, value), 1200) : "nothing";
}

/** Formats a message's id, state, reasons and step number. */
export function describeMessage({ id, state, reason, fallbackReason, step }: UserMessage): string {
  const details = [reason, fallbackReason && `fell back: ${fallbackReason}`, step && `step ${step}`].filter(
    Boolean,
  );
  return `${truncateText(id, 40)} ${MessageState[state] ?? state}${details.length > 0 ? ` (${details.join(", ")})` : ""}`;
}

/** Formats an event as one line: sequence, type and payload. */
export function describeEvent({ sequence, event }: SessionEvent): string {
  const kind = event.case?.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`) ?? "an unknown event";
  return `#${sequence} ${kind} ${truncateText(describePayload(event))}`.trim();
}

function describePayload(event: SessionEvent["event"]): string {
  switch (event.case) {
    case "queueStatus": {
      const { message, position } = event.value;
      return `${message ? describeMessage(message) : "with no message"}${position === undefined ? "" : ` at ${position}`}`;
    }
    case "turnStarted":
      return event.value.messageIds.join(", ");
    case "turnStopping":
      return `${TurnEndReason[event.value.reason]} ${event.value.graceful ? "graceful" : "hard"} ${QueuePolicy[event.value.queue]}`;
    case "turnEnded":
      return `${TurnEndReason[event.value.reason]} ${event.value.failure ? formatValue(event.value.failure) : ""}`;
    case "stepStarted":
      return `${event.value.number}`;
    case "stepEnded":
      return `${event.value.number} ${StepOutcome[event.value.outcome]}`;
    case "textDelta":
    case "reasoningDelta":
      return formatValue(event.value.text);
    case "toolResult":
      return `${event.value.callId} ${ToolOutcome[event.value.outcome]} ${formatValue(event.value.output)}`;
    default:
      return event.value ? formatValue(event.value) : "";
  }
}

/** Formats an error's Connect code, refusal reason and message. */
export function describeError(error: ConnectError): string {
  const [detail] = error.findDetails(RefusalDetailSchema);
  return `${codeToString(error.code)}${detail ? ` (${detail.reason})` : ""}: ${truncateText(error.rawMessage)}`;
}

/** Formats the last 30 items of a model request, one per line. */
export function describeItems(items: readonly Item[]): string {
  const lines = items
    .slice(-30)
    .map((item) => `${item.type}: ${truncateText(textOf(item).replace(/ marker_\w+/, ""), 90)}`);
  return [...(items.length > 30 ? ["…"] : []), ...lines].join("\n");
}

import type {
  SendMessageRequest,
  UpdateMessageRequest,
  UpdateQueueResponse,
  WithdrawMessageRequest,
} from "@midturn/protocol";
import { getCalls, isInState, type MessageChange, type Trace } from "./trace.js";

/** Returns the send requests for message `id` that may have taken effect. A `Steer` request has no `mode`. */
export function getSendRequests(
  trace: Trace,
  id: string,
): (Omit<SendMessageRequest, "mode"> & { mode?: number })[] {
  return getCalls<SendMessageRequest>(trace, "SendMessage", "Steer")
    .map(({ request }) => request)
    .filter(({ messageId }) => messageId === id);
}

/** Whether a client caused `change`, which is indicated by a new revision. */
export function isClientInitiated({ message, previous }: MessageChange): boolean {
  return previous !== undefined && message.revision !== previous.revision;
}

/** Returns the payload of the `UpdateMessage` request of type `kind` that caused `change`, if any. */
export function findCausingUpdate<Kind extends NonNullable<UpdateMessageRequest["change"]["case"]>>(
  trace: Trace,
  change: MessageChange,
  kind: Kind,
): Extract<UpdateMessageRequest["change"], { case: Kind }>["value"] | undefined {
  const update = getCausingUpdates(trace, change).find((request) => request.change.case === kind);
  return update?.change.value as never;
}

/** Whether any recorded call could have caused `change`. */
export function hasCause(trace: Trace, change: MessageChange): boolean {
  const { message } = change;
  const withdrawals = getCalls<WithdrawMessageRequest>(trace, "WithdrawMessage");
  return (
    getCausingUpdates(trace, change).length > 0 ||
    (isInState(message, "WITHDRAWN") &&
      withdrawals.some(({ request }) => request.messageId === message.id)) ||
    getCalls<unknown, UpdateQueueResponse>(trace, "UpdateQueue").some(
      ({ response }) => !response || response.messages.some(({ id }) => id === message.id),
    )
  );
}

function getCausingUpdates(trace: Trace, change: MessageChange): UpdateMessageRequest[] {
  if (!isClientInitiated(change)) return [];
  return getCalls<UpdateMessageRequest>(trace, "UpdateMessage")
    .map(({ request }) => request)
    .filter(
      ({ messageId, revision }) => messageId === change.message.id && revision === change.previous?.revision,
    );
}

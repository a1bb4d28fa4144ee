import type { AppendMessage, ExternalThreadQueueAdapter, QueueItemState } from "@assistant-ui/react";
import { type ContentPart, MessageState } from "@midturn/protocol";
import { describeMessage, describeOutboxEntry, type StatusLabel } from "../labels/index.js";
import type { ModeName } from "../routing.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import { getOpeningMessages } from "../updates/index.js";
import { type FileUrlGetter, toContent, toUserParts } from "./content.js";

/** The runtime dependencies of the queue adapter. */
export interface QueueContext {
  readonly snapshot: SessionSnapshot;
  readonly getFileUrl: FileUrlGetter;
  sendMessage(message: AppendMessage, mode: ModeName | undefined): Promise<void>;
  runAction(action: (session: SessionHandle) => Promise<unknown>): Promise<void>;
}

/** Adapts the host's queue and this client's outbox to assistant-ui's `steer` and `queue` lanes. */
export function createQueueAdapter({
  snapshot,
  getFileUrl,
  sendMessage,
  runAction,
}: QueueContext): ExternalThreadQueueAdapter {
  const openingMessages = getOpeningMessages(snapshot);
  const messages = snapshot.queue.filter((message) => !openingMessages.includes(message));
  const steers = messages.filter(
    ({ state }) => state === MessageState.STEERING || state === MessageState.PROCESSING,
  );
  const queuedMessages = messages.filter((message) => !steers.includes(message));

  // `QueueItemState` has no status field, so a status that requires a user action is prepended as text.
  function toItem(
    { id, content }: { id: string; content: ContentPart[] },
    { tone, text }: StatusLabel,
  ): QueueItemState {
    const prefix =
      tone === "attention" || tone === "error" ? [{ type: "text", text: `[${text}]` } as const] : [];
    const parts = [...prefix, ...toUserParts(content, getFileUrl)];
    return {
      id,
      parts,
      prompt: parts.flatMap((part) => (part.type === "text" ? part.text : [])).join("\n\n"),
    };
  }

  return {
    steerItems: steers.map((message) => toItem(message, describeMessage(message))),
    items: [
      ...queuedMessages.map((message) => toItem(message, describeMessage(message))),
      ...snapshot.outbox.map((entry) => toItem(entry, describeOutboxEntry(entry))),
    ],
    // assistant-ui selects the lane by whether a run is active, unless the user chose. The agent's default applies then.
    enqueue: (message) => void sendMessage(message, message.steer === false ? "queue" : undefined),
    steer: (message) => void sendMessage(message, message.steer ? "steer" : undefined),
    edit: (id, message) => void runAction((session) => session.message(id).edit(toContent(message))),
    remove: (id) => void runAction((session) => session.message(id).withdraw()),
    move: (id, { lane, insertBefore, insertAfter }) =>
      void runAction(async (session) => {
        const message = session.message(id);
        if (snapshot.outbox.some((entry) => entry.id === id)) return message.retry();
        const sourceLane = steers.some((steer) => steer.id === id) ? "steer" : "queue";
        if (lane && lane !== sourceLane) await message.changeMode(lane);
        const laneIds = ((lane ?? sourceLane) === "steer" ? steers : queuedMessages)
          .map((other) => other.id)
          .filter((otherId) => otherId !== id);
        if (insertBefore) await message.move(insertBefore);
        else if (insertAfter) await message.move(laneIds[laneIds.indexOf(insertAfter) + 1]);
        else if ((lane ?? sourceLane) === sourceLane)
          await message.move(insertAfter === null ? laneIds[0] : undefined);
      }),
  };
}

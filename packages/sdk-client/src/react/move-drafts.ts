import type { SessionHandle } from "../session-handle.js";
import { getDeliveredMessages } from "../transcript.js";
import { prependComposerDraft } from "./composer-draft.js";
import { type DraftStorage, getNextOrder, RECORD_KINDS } from "./draft-storage.js";

/** The `refusal` of an unsent message that may have been written by another sender. */
export const UNVERIFIED_SENDER = "It may have been written under another sign-in. Check it, then retry.";

interface MoveOptions {
  /** Moves only this session's records. */
  sessionId?: string;
  /** Marks unsent messages as refused, so that only an explicit retry sends them. */
  isUnverified?: boolean;
}

/** Moves records between two storages that share a `FileStore`. Unsent messages are appended to `target`'s. */
export function moveDrafts(source: DraftStorage, target: DraftStorage, options: MoveOptions = {}): void {
  if (source === target) return;
  const isSelected = ({ sessionId }: { sessionId: string }) => sessionId === (options.sessionId ?? sessionId);
  for (const draft of source.list("box").filter(isSelected))
    prependComposerDraft(target, draft.sessionId, draft);
  for (const edit of source.list("edit").filter(isSelected)) target.put("edit", edit);
  for (const unsent of source
    .list("unsent")
    .filter(isSelected)
    .sort((a, b) => a.order - b.order)) {
    const refusal = unsent.refusal ?? (options.isUnverified ? UNVERIFIED_SENDER : undefined);
    target.put("unsent", { ...unsent, refusal, order: getNextOrder(target) });
  }
  for (const kind of RECORD_KINDS) {
    for (const { sessionId, id } of source.list(kind).filter(isSelected))
      source.remove(kind, sessionId, id, { keepFiles: true });
  }
}

/**
 * Moves a session's records from version 0.1.0's storage, which recorded no host or sender, to `target`. This
 * happens only if `sender` owns the session or has a message in its snapshot, and nothing is sent automatically.
 */
export async function migrateUnscopedDrafts(
  unscopedStorage: DraftStorage,
  target: DraftStorage,
  session: SessionHandle,
  sender: string | undefined,
): Promise<void> {
  const sessionId = session.id;
  if (
    !RECORD_KINDS.some((kind) => unscopedStorage.list(kind).some((record) => record.sessionId === sessionId))
  )
    return;
  const snapshot = await session.get();
  const messages = [...snapshot.queue, ...getDeliveredMessages(snapshot.transcript)];
  const participants = [snapshot.session?.owner, ...messages.map((message) => message.sender)];
  if (sender !== undefined && !participants.includes(sender)) return;
  for (const { id } of messages)
    if (unscopedStorage.find("unsent", sessionId, id)) unscopedStorage.remove("unsent", sessionId, id);
  moveDrafts(unscopedStorage, target, { sessionId, isUnverified: true });
}

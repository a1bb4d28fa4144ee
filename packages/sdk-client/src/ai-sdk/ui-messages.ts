import type { UserMessage } from "@midturn/protocol";
import { readUIMessageStream, type UIMessage } from "ai";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import { createUpdateTracker, getOpeningMessages, loadPages, type Update } from "../updates/index.js";
import { createChunkConverter, loadUserParts } from "./chunks.js";
import { createStream } from "./streams.js";

/**
 * Loads a session's whole conversation as `UIMessage`s, for the `messages` option of `useChat`. Each turn's output is
 * one assistant message, whose id is the turn's. Held and failed messages come last.
 */
export async function loadUIMessages(session: SessionHandle): Promise<UIMessage[]> {
  const snapshot = await loadPages(session);
  const undeliveredMessages = snapshot.queue
    .filter(({ reason }) => reason)
    .map((message) => loadUserMessage(session, message));
  return [...(await convertSnapshot(session, snapshot)), ...(await Promise.all(undeliveredMessages))];
}

/**
 * Converts the conversation in `snapshot`, including the running turn.
 *
 * @param cache - The messages of ended turns, by turn id. This function reads and updates it.
 */
export async function convertSnapshot(
  session: SessionHandle,
  snapshot: SessionSnapshot,
  cache: Map<string, UIMessage[]> = new Map(),
): Promise<UIMessage[]> {
  const { turn } = snapshot;
  const updates = createUpdateTracker()(snapshot).filter((update) => "turnId" in update);
  const updatesByTurn = Map.groupBy(updates, ({ turnId }) => turnId);
  if (turn) {
    // The opening messages are shown before their receipt.
    const turnUpdates = updatesByTurn.get(turn.id) ?? [];
    const reportedIds = new Set(turnUpdates.map((update) => update.type === "message" && update.message.id));
    const takenUpdates = getOpeningMessages(snapshot)
      .filter(({ id }) => !reportedIds.has(id))
      .map((message) => ({ type: "message", turnId: turn.id, message, isSteer: false }) as const);
    updatesByTurn.set(turn.id, [...takenUpdates, ...turnUpdates]);
  }
  const turnConversions = [...updatesByTurn].map(async ([turnId, turnUpdates]) => {
    const messages = cache.get(turnId) ?? (await convertTurn(session, turnId, turnUpdates));
    if (turnId !== turn?.id) cache.set(turnId, messages);
    return messages;
  });
  return (await Promise.all(turnConversions)).flat();
}

/** Converts a user's message. Its metadata has `sender`, and the message's own metadata. */
async function loadUserMessage(session: SessionHandle, message: UserMessage): Promise<UIMessage> {
  const metadata = { ...message.metadata, sender: message.sender };
  return { id: message.id, role: "user", metadata, parts: await loadUserParts(session, message) };
}

async function convertTurn(
  session: SessionHandle,
  turnId: string,
  updates: readonly Update[],
): Promise<UIMessage[]> {
  const isOpeningMessage = (update: Update) => update.type === "message" && !update.isSteer;
  const messages = await Promise.all(
    updates.flatMap((update) =>
      update.type === "message" && isOpeningMessage(update) ? loadUserMessage(session, update.message) : [],
    ),
  );
  const convertUpdate = createChunkConverter(session);
  const stream = createStream(async function* () {
    yield { type: "start", messageId: turnId } as const;
    for (const update of updates)
      if (!isOpeningMessage(update) && update.type !== "turnEnded") yield* convertUpdate(update);
  });
  let output: UIMessage | undefined;
  for await (output of readUIMessageStream({ stream, terminateOnError: true }));
  return output?.parts.length ? [...messages, output] : messages;
}

import { isChangeable } from "@midturn/protocol";
import type { Content } from "../content.js";
import { generateId } from "../ids.js";
import type { MessageHandle } from "../message.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import { getDeliveredMessages } from "../transcript.js";
import { loadPages, waitForSnapshot } from "./session-access.js";

/**
 * Sends `content` in place of the message `id`, for an edit or a regeneration. A delivered message is replaced with a
 * rewind, and any other is withdrawn.
 *
 * @param options - Merged into the options of the replaced message.
 */
export async function resendMessage(
  session: SessionHandle,
  id: string,
  content: Content,
  options: Record<string, string> = {},
): Promise<MessageHandle> {
  const isMessageVersion = (message: { id: string }) => getBaseId(message.id) === getBaseId(id);
  const findDeliveredVersion = ({ transcript }: SessionSnapshot) =>
    getDeliveredMessages(transcript).findLast(isMessageVersion);
  const isTaken = ({ queue }: SessionSnapshot) =>
    queue.some((message) => isMessageVersion(message) && !isChangeable(message));

  let snapshot = await loadPages(
    session,
    (loadedSnapshot) =>
      loadedSnapshot.queue.some(isMessageVersion) || findDeliveredVersion(loadedSnapshot) !== undefined,
  );
  if (isTaken(snapshot)) {
    // After the stop, the taken version of the message is either delivered or changeable.
    await session.stop({ turnId: snapshot.turn?.id });
    snapshot = await waitForSnapshot(session, (latestSnapshot) => !isTaken(latestSnapshot));
  }
  const [deliveredVersion, queuedVersion] = [
    findDeliveredVersion(snapshot),
    snapshot.queue.find(isMessageVersion),
  ];
  if (queuedVersion) await session.message(queuedVersion).withdraw();
  session.message(id).dismiss();
  const previousVersion = queuedVersion ?? deliveredVersion;
  return session.send(content, {
    metadata: previousVersion?.metadata,
    id: `${getBaseId(id)}~${generateId()}`,
    mode: "queue",
    replaces: deliveredVersion?.id,
    options: { ...previousVersion?.options, ...options },
  });
}

/** UI libraries keep the id of a resent message, and a host never reuses one, so each version has a suffix. */
function getBaseId(id: string): string {
  return id.replace(/~[\w-]+$/, "");
}

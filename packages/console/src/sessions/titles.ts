import {
  type Client,
  type Session,
  type SessionHandle,
  type SessionSnapshot,
  textOf,
} from "@midturn/sdk-client";
import { useEffect } from "react";
import { getFileParts } from "../ui/files.js";
import { truncateText } from "../ui/format.js";

/** Creates a session with an empty title, which `useAutomaticTitle` fills in. */
export function createSession(client: Client, agentId?: string): Promise<SessionHandle> {
  return client.createSession({ agentId, metadata: { title: "" } });
}

/** Returns a session's display name. A session without a `title` key is displayed by its id. */
export function getSessionTitle({ id, metadata: { title } }: Session): string {
  return title === undefined ? id : title.trim() || "New session";
}

/** Sets an empty title to an excerpt of the session's first message. */
export function useAutomaticTitle(
  handle: SessionHandle,
  { session, transcript, queue }: SessionSnapshot,
): void {
  const metadata = session?.metadata;
  const firstEntry = transcript[0]?.entry;
  const firstMessage = firstEntry?.case === "message" ? firstEntry.value : queue[0];
  const firstText =
    metadata?.title === "" &&
    firstMessage &&
    (textOf(firstMessage).trim() || getFileParts(firstMessage.content)[0]?.name);
  const title = firstText && truncateText(firstText, 60);
  useEffect(() => {
    // After a failure, this is retried when the session is next opened.
    if (title) handle.update({ ...metadata, title }).catch(() => {});
  }, [handle, metadata, title]);
}

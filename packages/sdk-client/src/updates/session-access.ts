import { type FilePart, type GetSessionResponse, RefusalReason } from "@midturn/protocol";
import type { Client, CreateSessionOptions } from "../client.js";
import type { MidturnError } from "../errors.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";

/** Fetches a snapshot with one transcript entry, or returns `undefined` if the session does not exist. */
export async function findSession(session: SessionHandle): Promise<GetSessionResponse | undefined> {
  try {
    return await session.get({ pageSize: 1 });
  } catch (error) {
    if ((error as MidturnError).reason === RefusalReason.SESSION_NOT_FOUND) return undefined;
    throw error;
  }
}

/** Returns the session `id`. If it does not exist, creates it with the result of `getOptions`. */
export async function openSession(
  client: Client,
  id: string,
  getOptions: () => CreateSessionOptions | Promise<CreateSessionOptions>,
): Promise<SessionHandle> {
  const session = client.session(id);
  if (!(await findSession(session))) await client.createSession({ ...(await getOptions()), id });
  return session;
}

/**
 * Yields the view's latest snapshot whenever it has changed and is up to date, until `signal` aborts. A slow consumer
 * skips intermediate snapshots.
 *
 * @throws The view's error if its connection fails.
 */
export async function* watchSnapshots(
  { view }: SessionHandle,
  signal?: AbortSignal,
): AsyncGenerator<SessionSnapshot, void> {
  let nextChange = Promise.withResolvers<void>();
  const notifyChange = () => nextChange.resolve();
  const unsubscribe = view.subscribe(notifyChange);
  signal?.addEventListener("abort", notifyChange);
  try {
    while (!signal?.aborted) {
      nextChange = Promise.withResolvers();
      const snapshot = view.getSnapshot();
      if (snapshot.connection === "failed") throw snapshot.error;
      if (snapshot.connection === "live") yield snapshot;
      await nextChange.promise;
    }
  } finally {
    signal?.removeEventListener("abort", notifyChange);
    unsubscribe();
  }
}

/**
 * Resolves with the first up-to-date snapshot for which `isReady` is true.
 *
 * @throws The view's error if its connection fails.
 */
export async function waitForSnapshot(
  session: SessionHandle,
  isReady: (snapshot: SessionSnapshot) => boolean | Promise<boolean> = () => true,
): Promise<SessionSnapshot> {
  const snapshots = watchSnapshots(session);
  try {
    for (;;) {
      const snapshot = (await snapshots.next()).value as SessionSnapshot;
      if (await isReady(snapshot)) return snapshot;
    }
  } finally {
    await snapshots.return();
  }
}

/** Loads older pages until `isEnough` is true or the whole transcript is loaded, and returns that snapshot. */
export function loadPages(
  session: SessionHandle,
  isEnough: (snapshot: SessionSnapshot) => boolean = () => false,
): Promise<SessionSnapshot> {
  return waitForSnapshot(session, async (snapshot) => {
    if (!snapshot.hasOlder || isEnough(snapshot)) return true;
    await session.view.loadOlder();
    return false;
  });
}

/** Downloads a file of `session`, and returns it as a `data:` URL. */
export async function loadDataUrl(session: SessionHandle, file: FilePart): Promise<string> {
  return `data:${file.mediaType};base64,${(await session.getFile(file)).toBase64()}`;
}

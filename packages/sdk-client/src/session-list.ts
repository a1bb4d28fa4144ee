import { AgentService, type Session, SessionService, type WatchSessionsResponse } from "@midturn/protocol";
import { isCursorExpired, type MidturnError, toUnknownOutcome } from "./errors.js";
import { type Connection, createLiveSource, type Live } from "./live.js";
import { createStreamEndedError, getIdleTimeoutMs, retryWithBackoff } from "./reconnect.js";
import type { ClientContext } from "./session-feed.js";

/** An immutable snapshot of the caller's sessions. */
export interface SessionListSnapshot extends Connection {
  /** The pages loaded so far, the most recently created first. */
  readonly sessions: readonly Session[];
  /** Whether `loadMore` has another page to load. */
  readonly hasMore: boolean;
}

/** A live list of the caller's sessions. */
export interface SessionList extends Live<SessionListSnapshot> {
  /** Loads and appends the next page. */
  loadMore(): Promise<void>;
}

/** Session list state received on one `WatchSessions` stream. */
interface ListState {
  readonly pagedSessions: Map<string, Session>;
  /** Updates from the stream. They override pages, because the stream also delivers every later change. */
  readonly streamedSessions: Map<string, Session | "deleted">;
  nextPageToken: string;
  /** The oldest `createTime` that the loaded pages cover. */
  oldestCreateTime: number;
  loading?: Promise<void>;
  /** The cached list, valid until a session is added or removed. */
  cache?: { sessions: readonly Session[]; readonly indexById: Map<string, number> } | undefined;
}

const { listSessions, watchSessions } = SessionService.method;

/** Creates an idle `SessionList`. */
export function createSessionList({ rpc, pageSize, onListenerError }: ClientContext): SessionList {
  let currentState = createListState();
  let hasLoadedMore = false;
  const liveSource = createLiveSource({
    onListenerError,
    buildSnapshot: () => ({
      sessions: getSessions(currentState),
      hasMore: currentState.nextPageToken !== "",
    }),
    synchronize: (signal) =>
      retryWithBackoff(
        rpc,
        signal,
        (timeoutMultiplier) => watchList(timeoutMultiplier, signal).catch(rethrowExpiryAsRetryable),
        onDisconnect,
      ),
  });

  function onDisconnect(error: MidturnError) {
    liveSource.setStatus("reconnecting", error);
  }

  async function loadPage(state: ListState, signal?: AbortSignal) {
    addPage(state, await rpc.call(listSessions, { pageSize, pageToken: state.nextPageToken }, { signal }));
  }

  async function watchList(timeoutMultiplier: number, signal: AbortSignal) {
    const { capabilities } = await rpc.call(
      AgentService.method.getCapabilities,
      {},
      { signal, onRetry: onDisconnect },
    );
    let state: ListState | undefined;
    const options = { signal, idleTimeoutMs: timeoutMultiplier * getIdleTimeoutMs(capabilities) };
    for await (const frame of rpc.stream(watchSessions, { pageSize }, options)) {
      if (state) {
        if (frame.sessions.length + frame.deletedSessionIds.length === 0) continue;
        applyFrame(state, frame);
        liveSource.notifyChange();
        continue;
      }
      // Any session may have changed while disconnected, so reload every loaded page before replacing the list.
      state = createListState();
      addPage(state, frame);
      while (hasLoadedMore && state.nextPageToken && !coversPagesOf(state, currentState))
        await loadPage(state, signal);
      signal.throwIfAborted();
      currentState = state;
      liveSource.setStatus("live", undefined, true);
    }
    throw createStreamEndedError();
  }

  async function loadMore(): Promise<void> {
    const state = currentState;
    if (!state.nextPageToken) return;
    hasLoadedMore = true;
    state.loading ??= loadPage(state)
      .then(liveSource.notifyChange, (error) => {
        if (!isCursorExpired(error)) throw error;
        // Reconnecting reloads the pages. Clear the expired token, so that `hasMore` is false until then.
        state.nextPageToken = "";
        if (state === currentState) liveSource.live.reconnect();
        liveSource.notifyChange();
      })
      .finally(() => {
        state.loading = undefined;
      });
    await state.loading;
    if (!coversPagesOf(currentState, state)) await loadMore();
  }

  return { ...liveSource.live, loadMore };
}

/** After a restore the host rejects open streams and page tokens, and a new stream succeeds. */
function rethrowExpiryAsRetryable(error: MidturnError): never {
  throw isCursorExpired(error) ? toUnknownOutcome(error) : error;
}

function createListState(): ListState {
  return {
    pagedSessions: new Map(),
    streamedSessions: new Map(),
    nextPageToken: "",
    oldestCreateTime: Infinity,
  };
}

function addPage(state: ListState, page: { sessions: Session[]; nextPageToken: string }): void {
  for (const session of page.sessions) state.pagedSessions.set(session.id, session);
  state.cache = undefined;
  state.nextPageToken = page.nextPageToken;
  state.oldestCreateTime = page.nextPageToken
    ? (page.sessions.at(-1)?.createTime ?? state.oldestCreateTime)
    : -Infinity;
}

function applyFrame(state: ListState, { sessions, deletedSessionIds }: WatchSessionsResponse): void {
  for (const session of sessions) state.streamedSessions.set(session.id, session);
  for (const id of deletedSessionIds) state.streamedSessions.set(id, "deleted");
  const { cache } = state;
  if (!cache || deletedSessionIds.length > 0 || sessions.some(({ id }) => !cache.indexById.has(id))) {
    state.cache = undefined;
    return;
  }
  const updatedSessions = [...cache.sessions];
  for (const session of sessions) updatedSessions[cache.indexById.get(session.id) as number] = session;
  cache.sessions = updatedSessions;
}

/** Whether the pages of `state` cover the oldest session of `otherState`. `createTime` values may be equal. */
function coversPagesOf(state: ListState, otherState: ListState): boolean {
  return (
    state.oldestCreateTime < otherState.oldestCreateTime ||
    state.pagedSessions.has([...otherState.pagedSessions.keys()].at(-1) ?? "")
  );
}

function getSessions(state: ListState): readonly Session[] {
  if (!state.cache) {
    const sessions = mergeSessions(state);
    state.cache = { sessions, indexById: new Map(sessions.map(({ id }, index) => [id, index])) };
  }
  return state.cache.sessions;
}

function mergeSessions({ pagedSessions, streamedSessions, oldestCreateTime }: ListState): Session[] {
  const unpagedSessions = [...streamedSessions.values()].filter(
    (session) =>
      session !== "deleted" && !pagedSessions.has(session.id) && session.createTime >= oldestCreateTime,
  );
  return [
    ...unpagedSessions.reverse(),
    ...[...pagedSessions].map(([id, session]) => streamedSessions.get(id) ?? session),
  ]
    .filter((session) => session !== "deleted")
    .sort((a, b) => b.createTime - a.createTime);
}

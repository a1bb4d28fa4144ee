import { Code } from "@connectrpc/connect";
import {
  type FoldedSession,
  foldEvents,
  type GetSessionResponse,
  RefusalReason,
  type Session,
  type SessionEvent,
  SessionService,
  type StreamSessionsResponse,
  type UserMessage,
} from "@midturn/protocol";
import { raceWithSignal, sleep } from "./async.js";
import { isCursorExpired, isTokenUnavailable, MidturnError, toUnknownOutcome } from "./errors.js";
import { createEventLog, type EventLog } from "./event-log.js";
import { createListeners, createLiveSource } from "./live.js";
import { createOutbox, type Outbox } from "./outbox.js";
import { retryWithBackoff } from "./reconnect.js";
import type { Rpc } from "./rpc.js";
import type { SessionView } from "./session-view.js";
import type { SharedStream } from "./shared-stream.js";
import { foldProgress, NO_PROGRESS } from "./tool-progress.js";
import { findDeliveredMessage, getDeliveredMessages, prependPage } from "./transcript.js";

/** The dependencies shared by the sessions of one client. */
export interface ClientContext {
  readonly rpc: Rpc;
  readonly sharedStream: SharedStream;
  readonly pageSize: number | undefined;
  onListenerError(error: unknown): void;
}

/** The state of a session, shared by its view and all of its message handles. */
export interface SessionFeed {
  readonly rpc: Rpc;
  readonly sessionId: string;
  readonly view: SessionView;
  readonly outbox: Outbox;
  readonly log: EventLog;
  /** The revisions created by this client's `updateQueue` calls, as `"<revision> <message id>"`. */
  readonly ownRevisions: Set<string>;
  /** Returns a signal that aborts with `signal`, or when the feed cannot reconnect because `token()` fails. */
  linkSignal(signal: AbortSignal | undefined): AbortSignal;
  /** Keeps the feed running until the returned function is called. */
  retain(): () => void;
  /** Returns message `id` if the feed is running and has loaded it. */
  findMessage(id: string): UserMessage | undefined;
}

const EVENT_OVERDUE_MS = 1_000;
const EMPTY_ARRAY: readonly never[] = [];
const { getSession } = SessionService.method;

/** Creates an idle `SessionFeed`. `setPinned` is called with whether the outbox has entries. */
export function createSessionFeed(
  context: ClientContext,
  sessionId: string,
  setPinned: (pinned: boolean) => void,
): SessionFeed {
  const { rpc, pageSize, onListenerError } = context;
  const eventListeners = createListeners<SessionEvent>(onListenerError);
  const log = createEventLog();
  let state: FoldedSession | undefined;
  let capabilities: GetSessionResponse["capabilities"];
  let cursor = "";
  let toolProgress = NO_PROGRESS;
  let olderPage: { token: string; loading?: Promise<void> } = { token: "" };
  let isSweeping = false;
  let syncSignal: AbortSignal | undefined;
  let loadCount = 0;
  let tokenFailureController = new AbortController();
  const ownRevisions = new Set<string>();

  const liveSource = createLiveSource({
    synchronize,
    onListenerError,
    buildSnapshot: () => ({
      session: state?.session,
      capabilities,
      transcript: state?.transcript ?? EMPTY_ARRAY,
      hasOlder: olderPage.token !== "",
      turn: state?.turn,
      queue: state?.queue ?? EMPTY_ARRAY,
      approvals: state?.turn?.approvals ?? EMPTY_ARRAY,
      inputRequests: state?.turn?.inputRequests ?? EMPTY_ARRAY,
      toolProgress,
      outbox: outbox.getEntries(),
      sequence: state?.sequence ?? 0,
      loadCount,
    }),
  });
  const isWatched = () => !["idle", "failed"].includes(liveSource.getStatus().connection);
  const outbox = createOutbox({
    rpc,
    sessionId,
    isWatched,
    setPinned,
    onChange() {
      void sweepOutbox();
      liveSource.notifyChange();
    },
  });

  async function loadSnapshot(signal: AbortSignal) {
    let removeAcknowledged: (() => void) | undefined;
    const snapshot = await rpc.runInBackground(() => {
      removeAcknowledged = outbox.captureAcknowledged();
      return rpc.call(getSession, { sessionId, pageSize }, { signal, onRetry: onDisconnect });
    });
    signal.throwIfAborted();
    const { session, turn, queue, transcript, sequence } = snapshot;
    state = { session: session as Session, turn, queue, transcript, sequence };
    ({ capabilities, cursor } = snapshot);
    olderPage = { token: snapshot.nextPageToken };
    toolProgress = NO_PROGRESS;
    loadCount++;
    removeAcknowledged?.();
    outbox.observeSnapshot([...queue, ...getDeliveredMessages(transcript)]);
    log.restart();
    liveSource.notifyChange();
  }

  function onDisconnect(error: MidturnError) {
    if (isTokenUnavailable(error)) {
      // The view keeps retrying, but pending waits fail with the cause.
      tokenFailureController.abort(error);
      tokenFailureController = new AbortController();
    }
    liveSource.setStatus("reconnecting", error);
  }

  async function synchronize(signal: AbortSignal) {
    let needsSnapshot = true;
    let expiredCursor: string | undefined;
    syncSignal = signal;

    function onFrame(frame: StreamSessionsResponse) {
      const previousState = state as FoldedSession;
      const events = frame.events.filter(({ sequence }) => sequence > previousState.sequence);
      if (events.some(({ sequence }, index) => sequence !== previousState.sequence + index + 1)) {
        const message = `The stream skipped events after sequence ${previousState.sequence}.`;
        throw new MidturnError(message, { kind: "unknown", code: Code.DataLoss });
      }
      cursor = frame.cursor || cursor;
      if (events.length > 0) state = foldEvents(previousState, events);
      toolProgress = events.reduce(foldProgress, toolProgress);
      for (const { event } of events) {
        if (event.case === "queueStatus" && event.value.message) outbox.observeMessage(event.value.message);
      }
      log.append(events);
      const { connection, error } = frame.caughtUp
        ? { connection: "live" as const, error: undefined }
        : liveSource.getStatus();
      liveSource.setStatus(connection, error, events.length > 0);
      for (const event of events) eventListeners.emit(() => event);
    }

    async function streamSession() {
      for (;;) {
        if (needsSnapshot) await loadSnapshot(signal);
        needsSnapshot = false;
        const subscription = { sessionId, capabilities, getCursor: () => cursor, onFrame, onDisconnect };
        const error: unknown = await context.sharedStream(subscription, signal).catch((cause) => cause);
        if (!(error instanceof MidturnError)) throw error;
        const isExpired = isCursorExpired(error);
        if (!isExpired && error.kind !== "unknown") throw error;
        needsSnapshot = true;
        log.suspend();
        if (!isExpired) throw error;
        // After a rewind or a restore from backup, the open approvals and input requests may no longer exist.
        if (state?.turn) state = { ...state, turn: { ...state.turn, approvals: [], inputRequests: [] } };
        ownRevisions.clear();
        // A rewind is not an outage, so reload without backoff, unless the host rejects its own snapshot's cursor.
        if (cursor === expiredCursor) throw toUnknownOutcome(error);
        expiredCursor = cursor;
        liveSource.setStatus("connecting", undefined, true);
      }
    }

    log.suspend();
    try {
      await retryWithBackoff(rpc, signal, streamSession, onDisconnect);
    } catch (error) {
      if (!signal.aborted) {
        if ((error as MidturnError).reason === RefusalReason.SESSION_NOT_FOUND) {
          state = undefined;
          olderPage = { token: "" };
        }
        log.fail(error);
      } else if (!isWatched()) {
        outbox.captureAcknowledged()?.();
        liveSource.notifyChange();
      }
      throw error;
    }
  }

  /**
   * Removes acknowledged sends whose event precedes the view's snapshot, such as a duplicate of an old message.
   * When an event is overdue, fetches the host's latest sequence, and removes the send once the view reaches it.
   */
  async function sweepOutbox() {
    if (isSweeping || !isWatched()) return;
    isSweeping = true;
    for (let hasPendingSends = true; hasPendingSends;) {
      const signal = syncSignal;
      try {
        await sleep(EVENT_OVERDUE_MS, signal);
        const removeAcknowledged = outbox.captureAcknowledged();
        hasPendingSends = removeAcknowledged !== undefined && isWatched();
        if (!removeAcknowledged || liveSource.getStatus().connection !== "live") continue;
        const request = { sessionId, pageSize: 1 };
        const { sequence } = await rpc.runInBackground(() => rpc.call(getSession, request, { signal }));
        if ((state?.sequence ?? 0) < sequence) await sleep(EVENT_OVERDUE_MS, signal);
        if ((state?.sequence ?? 0) < sequence) continue;
        removeAcknowledged();
        log.invalidateWatchers();
        liveSource.notifyChange();
      } catch {
        // The stream reports the same failure.
        hasPendingSends = isWatched();
      }
    }
    isSweeping = false;
  }

  async function loadOlder(): Promise<void> {
    const page = olderPage;
    try {
      await loadOlderPage();
    } catch (error) {
      if (!isCursorExpired(error)) throw error;
      const releaseReference = liveSource.retain();
      try {
        if (page === olderPage) liveSource.live.reconnect();
        await raceWithSignal(log.waitUntilReady(), tokenFailureController.signal);
        await loadOlderPage();
      } finally {
        releaseReference();
      }
    }
  }

  function loadOlderPage(): Promise<void> {
    const page = olderPage;
    if (!page.token) return Promise.resolve();
    page.loading ??= rpc
      .call(getSession, { sessionId, pageSize, pageToken: page.token })
      .then(({ transcript, nextPageToken }) => {
        if (page !== olderPage || !state) return;
        state = { ...state, transcript: prependPage(state, transcript) };
        olderPage = { token: nextPageToken };
        liveSource.notifyChange();
      })
      .finally(() => {
        page.loading = undefined;
      });
    return page.loading;
  }

  return {
    rpc,
    sessionId,
    outbox,
    log,
    ownRevisions,
    linkSignal: (signal) =>
      signal ? AbortSignal.any([signal, tokenFailureController.signal]) : tokenFailureController.signal,
    retain: liveSource.retain,
    findMessage(id) {
      if (!state || !isWatched()) return undefined;
      return state.queue.find((message) => message.id === id) ?? findDeliveredMessage(state.transcript, id);
    },
    view: {
      ...liveSource.live,
      loadOlder,
      onEvent(listener) {
        const removeListener = eventListeners.add(listener);
        const releaseReference = liveSource.retain();
        return () => {
          removeListener();
          releaseReference();
        };
      },
    },
  };
}

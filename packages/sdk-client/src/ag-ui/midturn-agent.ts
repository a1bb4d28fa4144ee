import {
  AbstractAgent,
  type AgentConfig,
  type BaseEvent,
  EventType,
  type RunAgentInput,
} from "@ag-ui/client";
import { Observable } from "rxjs";
import type { Client } from "../client.js";
import type { MidturnError } from "../errors.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import {
  createUpdateTracker,
  findSession,
  loadPages,
  openSession,
  watchSnapshots,
} from "../updates/index.js";
import { EventConverter, getFinalEvent, type RunTarget } from "./events.js";
import { type FileLoader, loadMessages, toHistory } from "./messages.js";
import { submitInput } from "./submit-input.js";

/** The configuration of a `MidturnAgent`. Its `threadId` is the session id. */
export interface MidturnAgentConfig extends AgentConfig {
  readonly client: Client;
  /** The host's agent for a new session. @defaultValue the host's first agent */
  readonly hostAgentId?: string | undefined;
}

/** The updates that AG-UI can express only by replacing all messages. */
const snapshotUpdateTypes = new Set([
  "message",
  "queueStatus",
  "stepDiscarded",
  "entriesRemoved",
  "turnEnded",
]);

/**
 * An AG-UI agent on a Midturn host. A run that arrives during a turn steers it or is queued, according to the agent's
 * `midStreamBehavior`. `connectAgent` loads the thread, and follows its running turn.
 *
 * @example
 * ```ts
 * const agent = new MidturnAgent({ client, threadId });
 * agent.addMessage({ id: crypto.randomUUID(), role: "user", content: "Summarize the issues" });
 * await agent.runAgent();
 * ```
 */
export class MidturnAgent extends AbstractAgent {
  private config: MidturnAgentConfig;

  constructor(config: MidturnAgentConfig) {
    super(config);
    this.config = config;
  }

  override run(input: RunAgentInput): Observable<BaseEvent> {
    const { client, hostAgentId: agentId } = this.config;
    // The base class would keep them until this run ends, and refuse a run that steers it.
    this.pendingInterrupts = [];
    return createRun(client, input, async function* (session, signal) {
      const historyLength = input.messages.findLastIndex(({ role }) => role !== "user") + 1;
      await openSession(client, session.id, () => ({
        agentId,
        history: toHistory(input.messages.slice(0, historyLength)),
      }));
      yield* streamEvents(session, input, (snapshot) => submitInput(session, snapshot, input), signal);
    });
  }

  protected override connect(input: RunAgentInput): Observable<BaseEvent> {
    this.pendingInterrupts = [];
    return createRun(this.config.client, input, async function* (session, signal) {
      if (await findSession(session))
        yield* streamEvents(session, input, async ({ turn }) => ({ turnId: turn?.id }), signal);
      else yield { type: EventType.RUN_FINISHED };
    });
  }

  /** Stops the running turn, and holds the queue. Unsubscribing from a run does not stop its turn. */
  override abortRun(): void {
    // If the stop fails, the run continues to show the turn.
    this.config.client
      .session(this.threadId)
      .stop()
      .catch(() => {});
  }

  override clone(): MidturnAgent {
    return Object.assign(super.clone(), { config: this.config });
  }
}

function createRun(
  client: Client,
  { threadId, runId }: RunAgentInput,
  generateEvents: (session: SessionHandle, signal: AbortSignal) => AsyncIterable<BaseEvent>,
): Observable<BaseEvent> {
  return new Observable((subscriber) => {
    const controller = new AbortController();
    async function emitEvents(): Promise<void> {
      subscriber.next({ type: EventType.RUN_STARTED, threadId, runId });
      for await (const event of generateEvents(client.session(threadId), controller.signal))
        subscriber.next(event.type === EventType.RUN_FINISHED ? { ...event, threadId, runId } : event);
    }
    void emitEvents()
      .catch(({ message, reason: code }: MidturnError) =>
        subscriber.next({ type: EventType.RUN_ERROR, message, code }),
      )
      .then(() => subscriber.complete());
    return () => controller.abort();
  });
}

async function* streamEvents(
  session: SessionHandle,
  input: RunAgentInput,
  getTarget: (snapshot: SessionSnapshot) => Promise<RunTarget>,
  signal: AbortSignal,
): AsyncIterable<BaseEvent> {
  const unsubscribe = session.view.subscribe(() => {});
  const getUpdates = createUpdateTracker();
  const converter = new EventConverter(input.messages);
  const files = new Map<string, Promise<string>>();
  const loadFile: FileLoader = (file) =>
    files.getOrInsertComputed(file.id, async () => (await session.getFile(file)).toBase64());
  try {
    const initialSnapshot = await loadPages(session);
    getUpdates(initialSnapshot);
    let isFirstSnapshot = true;
    const target = await getTarget(initialSnapshot);

    for await (const snapshot of watchSnapshots(session, signal)) {
      // The first snapshot must contain the message that the client has just added.
      if (snapshot.outbox.some(({ id, status }) => id === target.messageId && status !== "failed")) continue;
      // A rewind leaves the view with its newest page only.
      if (snapshot.hasOlder) {
        await session.view.loadOlder();
        continue;
      }
      const updates = getUpdates(snapshot);
      for (const update of updates) yield* converter.convertUpdate(update);
      if (isFirstSnapshot || updates.some(({ type }) => snapshotUpdateTypes.has(type)))
        yield* converter.replaceMessages(await loadMessages(snapshot, loadFile));
      isFirstSnapshot = false;
      const finalEvent = getFinalEvent(snapshot, target);
      if (!finalEvent) continue;
      yield* converter.endMessage();
      return yield finalEvent;
    }
  } finally {
    unsubscribe();
  }
}

import {
  type Agent,
  AgentService,
  type Capabilities,
  type ListSessionsResponse,
  MidStreamBehavior,
  SessionService,
  type StreamSessionsResponse,
  type WatchSessionsResponse,
} from "@midturn/protocol";
import { type HistoryEntry, readHistory } from "./history.js";
import { generateId } from "./ids.js";
import { clientRpcs } from "./internals.js";
import type { CallOptions, ClientOptions, PageOptions } from "./options.js";
import { parseEnumOption } from "./routing.js";
import { createRpc } from "./rpc.js";
import { createSessionHandle } from "./session.js";
import type { ClientContext } from "./session-feed.js";
import type { SessionHandle } from "./session-handle.js";
import { createSessionList, type SessionList } from "./session-list.js";
import { createSharedStream } from "./shared-stream.js";

/** Options for `createSession`. */
export interface CreateSessionOptions extends CallOptions {
  /** The session id. If the session already exists, it is returned. @defaultValue a random id */
  id?: string;
  /** @defaultValue the host's first agent */
  agentId?: string;
  /** Application-defined labels, such as a title. */
  metadata?: Record<string, string>;
  /** If the agent lacks one of these, the call fails with `feature_unsupported` and creates nothing. */
  requiredFeatures?: readonly string[];
  /** The conversation to start from, oldest first. Requires the `history_import` feature. */
  history?: readonly HistoryEntry[];
  /** The session whose transcript to start from, instead of `history`. Requires the `history_import` feature. */
  forkFrom?: {
    sessionId: string;
    /** The delivered message before which the copy ends. @defaultValue the end of the last ended turn */
    beforeMessageId?: string;
  };
}

/** A client for one host. It holds no connection or timer while it has no subscription or pending call. */
export interface Client {
  /**
   * Creates a session.
   *
   * @example
   * ```ts
   * const session = await client.createSession({
   *   history: [{ role: "user", content: "Hello" }, { role: "assistant", content: "How can I help?" }],
   * });
   * const fork = await client.createSession({ forkFrom: { sessionId: session.id } });
   * ```
   */
  createSession(options?: CreateSessionOptions): Promise<SessionHandle>;
  /** Returns the handle of an existing session, without an RPC. The same `id` returns the same handle. */
  session(id: string): SessionHandle;
  /** The live session list. It is updated only while it has a subscriber. */
  readonly sessionList: SessionList;
  /** Returns one page of sessions, most recently created first. */
  listSessions(options?: PageOptions): Promise<ListSessionsResponse>;
  /** Returns an agent's capabilities. `agentId` defaults to the host's first agent. */
  getCapabilities(options?: CallOptions & { agentId?: string }): Promise<Capabilities>;
  /** Returns every agent, with the default agent first. */
  listAgents(options?: CallOptions): Promise<Agent[]>;
  /** Sets how an agent handles a message without a `mode` while a turn is running. */
  updateAgent(
    agentId: string,
    settings: { midStreamBehavior?: "queue" | "steer" | "default" },
    options?: CallOptions,
  ): Promise<Agent>;
  /** Calls `WatchSessions` directly, on its own connection and without reconnecting. */
  watchSessions(options?: PageOptions): AsyncGenerator<WatchSessionsResponse, void>;
  /** Calls `StreamSessions` directly, on its own connection and without reconnecting. */
  streamSessions(
    sessions: { sessionId: string; cursor?: string }[],
    options?: CallOptions,
  ): AsyncGenerator<StreamSessionsResponse, void>;
}

/**
 * Creates a client for a browser or Node. It makes no call until it is used.
 *
 * @throws {@link MidturnError} with the reason `invalid_request` if there is no `transport` and `url` is invalid.
 * @example
 * ```ts
 * const client = createClient({ url: "http://127.0.0.1:7420", token });
 * const session = await client.createSession();
 * console.log(await session.send("Summarize the issues").answer());
 * ```
 */
export function createClient(options: ClientOptions): Client {
  const rpc = createRpc(options);
  const { pageSize, onListenerError = (error) => console.error(error) } = options;
  const context = { rpc, pageSize, onListenerError, sharedStream: createSharedStream(rpc) };
  const getSessionHandle = createSessionCache(context);
  const sessionMethods = SessionService.method;
  const agentMethods = AgentService.method;

  const sessionList = createSessionList(context);
  clientRpcs.set(sessionList, rpc);

  return {
    session: getSessionHandle,
    sessionList,
    async createSession({ id = generateId(), agentId, metadata, forkFrom, signal, ...options } = {}) {
      const { entries: history, byteCount } = await readHistory(options.history ?? []);
      const requiredFeatures = [...(options.requiredFeatures ?? [])];
      const request = { sessionId: id, agentId, metadata, requiredFeatures, history, forkFrom };
      await rpc.call(sessionMethods.createSession, request, { signal, byteCount });
      return getSessionHandle(id);
    },
    listSessions: ({ signal, pageSize, pageToken } = {}) =>
      rpc.call(sessionMethods.listSessions, { pageSize, pageToken }, { signal }),
    async getCapabilities({ agentId, signal } = {}) {
      return (await rpc.call(agentMethods.getCapabilities, { agentId }, { signal }))
        .capabilities as Capabilities;
    },
    async listAgents({ signal } = {}) {
      return (await rpc.call(agentMethods.listAgents, {}, { signal })).agents;
    },
    async updateAgent(agentId, settings, { signal } = {}) {
      const midStreamBehavior = parseEnumOption<MidStreamBehavior>(
        "midStreamBehavior",
        MidStreamBehavior,
        settings.midStreamBehavior,
      );
      return (await rpc.call(agentMethods.updateAgent, { agentId, midStreamBehavior }, { signal }))
        .agent as Agent;
    },
    watchSessions: ({ signal, pageSize, pageToken } = {}) =>
      rpc.stream(sessionMethods.watchSessions, { pageSize, pageToken }, { signal }),
    streamSessions: (cursors, { signal } = {}) =>
      rpc.stream(sessionMethods.streamSessions, { sessions: cursors }, { signal }),
  };
}

/** Caches one handle per id. A handle is garbage-collected once it is unreferenced and its outbox is empty. */
function createSessionCache(context: ClientContext): (id: string) => SessionHandle {
  const handles = new Map<string, WeakRef<SessionHandle>>();
  const pinnedHandles = new Set<SessionHandle>();
  const finalizationRegistry = new FinalizationRegistry<string>((id) => {
    if (!handles.get(id)?.deref()) handles.delete(id);
  });
  return (id) => {
    const cachedHandle = handles.get(id)?.deref();
    if (cachedHandle) return cachedHandle;
    // This closure references `handle`, so any user of the session's feed keeps the handle alive.
    const setPinned = (isPinned: boolean) =>
      isPinned ? pinnedHandles.add(handle) : pinnedHandles.delete(handle);
    const handle: SessionHandle = createSessionHandle(context, id, setPinned);
    handles.set(id, new WeakRef(handle));
    finalizationRegistry.register(handle, id);
    return handle;
  };
}

import { resolve } from "node:path";
import { setTimeout } from "node:timers/promises";
import {
  type InitializeResponse,
  type LoadSessionResponse,
  type McpServer,
  PROTOCOL_VERSION,
  RequestError,
  type RequestPermissionOutcome,
  type SessionNotification,
  type SessionUpdate,
} from "@agentclientprotocol/sdk";
import { type AgentClient, isThreadFound } from "../stdio/agent-protocol.js";
import type { PromptBlock } from "../stdio/input.js";
import { ListenerSlot } from "../stdio/listener-slot.js";
import type { StdioProcess } from "../stdio/stdio-process.js";
import { TrafficLog } from "../stdio/traffic-log.js";
import { deleteArchivedThread } from "./codex-archive.js";
import { AcpConnection, type PermissionRequest } from "./connection.js";
import type { AgentDialect } from "./dialects/dialect.js";
import { getDialect } from "./dialects/index.js";
import type { AcpMcpServer, AcpOptions } from "./options.js";
import { findTargetMode, hasModes, SessionMode, type TargetMode } from "./session-mode.js";

const lateUpdateDelayMs = { min: 500, max: 10_000 };

interface SessionParams {
  readonly cwd: string;
  readonly mcpServers: McpServer[];
}

/** Whether `update` is model output, which shows that the agent is working. */
export function isOutputUpdate({ sessionUpdate }: SessionUpdate): boolean {
  return /^(agent_\w+_chunk|tool_call)$/.test(sessionUpdate);
}

/** Receives a session's messages during a prompt or an agent turn. */
export interface SessionListener {
  handleUpdate(update: SessionUpdate): void;
  handlePermissionRequest(request: PermissionRequest): Promise<RequestPermissionOutcome>;
  drainSteers(): Promise<readonly PromptBlock[]>;
  handleError(error: unknown): void;
}

/** The sessions of one ACP agent process. An ACP session is the thread of a Midturn session. */
export class AcpClient implements AgentClient {
  readonly connection: AcpConnection;
  readonly trafficLog: TrafficLog;
  /**
   * The sessions whose last prompt completed. Their next output starts an agent turn. In any other session, output
   * with no listener is a replay, or belongs to a cancelled prompt.
   */
  readonly completedSessionIds: Set<string> = new Set();
  /** The agent's response to `initialize`. */
  agent: InitializeResponse = { protocolVersion: PROTOCOL_VERSION };
  dialect: AgentDialect = {};
  readonly #listenerSlots = new Map<string, ListenerSlot<SessionListener>>();
  readonly #sessionModes = new Map<string, SessionMode>();
  /** By ACP session id: resolves when the session may receive its next prompt. */
  readonly #promptDelays = new Map<string, Promise<unknown>>();
  readonly #sessionParams: SessionParams;
  /** Settles after the latest request that `#openSession` has serialized. */
  #lastOpening: Promise<unknown> = Promise.resolve();
  #hasSharedMcpServers = false;

  /** @param getProbedMode - Returns the result of `probeMode`, on which the declared capabilities rest. */
  constructor(
    readonly process: StdioProcess,
    private readonly options: AcpOptions,
    private readonly getProbedMode: () => TargetMode | undefined,
  ) {
    const { cwd = ".", mcpServers = {} } = options;
    this.#sessionParams = { cwd: resolve(cwd), mcpServers: Object.entries(mcpServers).map(toMcpServer) };
    this.trafficLog = new TrafficLog(options.trafficLog);
    this.connection = new AcpConnection(
      process,
      {
        handleUpdate: (notification) => this.#dispatchUpdate(notification),
        handlePermissionRequest: async (request) =>
          (await this.#dispatch(
            request.sessionId,
            (listener) => listener.handlePermissionRequest(request),
            true,
          )) ?? { outcome: "cancelled" },
        drainSteers: async (sessionId) =>
          (await this.#dispatch(sessionId, (listener) => listener.drainSteers())) ?? [],
      },
      this.trafficLog,
    );
  }

  /** Whether the agent implements the `_session/steering` extension. */
  get advertisesSteering(): boolean {
    return (this.agent._meta?.steering as { supported?: unknown } | undefined)?.supported === true;
  }

  /** Whether the agent is known to compact its context and to signal that. ACP has no agent capability for it. */
  get supportsCompaction(): boolean {
    return /(?:^|\/)(?:codex-acp|claude-agent-acp)$/.test(this.agent.agentInfo?.name ?? "");
  }

  /** Performs the handshake. Rejects if the agent cannot serve the configuration. */
  async initialize(): Promise<this> {
    this.agent = await this.connection.sendRequest("initialize", {
      protocolVersion: PROTOCOL_VERSION,
      clientInfo: { name: "midturn", version: "0.1.0" },
      // Without `notices`, an agent sends its warnings as model text. Without `compaction`, it sends a
      // compaction as a tool call or as model text.
      clientCapabilities: { session: { notices: {}, compaction: {} } },
    });
    const { protocolVersion, agentCapabilities, agentInfo } = this.agent;
    this.dialect = getDialect(agentInfo?.name);
    if (protocolVersion !== PROTOCOL_VERSION) {
      throw new Error(`unsupported ACP version ${protocolVersion}, expected ${PROTOCOL_VERSION}`);
    }
    const httpServer = this.#sessionParams.mcpServers.find((server) => "url" in server);
    if (httpServer && !agentCapabilities?.mcpCapabilities?.http) {
      throw new Error(
        `mcpServers.${httpServer.name} has a url, but the agent does not support MCP over HTTP`,
      );
    }
    return this;
  }

  /** Finds the mode that sessions will be set to. An agent lists its modes only for a session, so this opens one. */
  async probeMode(): Promise<TargetMode | undefined> {
    const session = await this.connection.sendRequest("session/new", {
      ...this.#sessionParams,
      mcpServers: [],
    });
    // The session has no content, so a failed cleanup leaves no data behind.
    await this.unloadThread(session.sessionId).catch(() => {});
    await this.deleteThread(session.sessionId).catch(() => {});
    return findTargetMode(session, this.options.mode);
  }

  async startThread(): Promise<string> {
    const session = await this.#openSession((params) => this.connection.sendRequest("session/new", params));
    await this.#initializeMode(session.sessionId, session);
    return session.sessionId;
  }

  async resumeThread(sessionId: string): Promise<boolean> {
    if (!this.#supports("resume") && !this.agent.agentCapabilities?.loadSession) return false;
    // `session/load` replays the conversation as updates. They are dropped, since the session has no listener yet.
    const method = this.#supports("resume") ? "session/resume" : "session/load";
    const response = this.#openSession((params) =>
      this.connection.sendRequest(method, { ...params, sessionId }),
    );
    const isFound = await isThreadFound(response).catch((error) => {
      if (error instanceof RequestError && this.dialect.isSessionNotFound?.(error)) return false;
      throw error;
    });
    if (!isFound) return false;
    await this.#initializeMode(sessionId, (await response) ?? {});
    return true;
  }

  getListenerSlot(sessionId: string): ListenerSlot<SessionListener> {
    return this.#listenerSlots.getOrInsertComputed(sessionId, () => new ListenerSlot());
  }

  async unloadThread(sessionId: string): Promise<void> {
    this.#listenerSlots.delete(sessionId);
    this.completedSessionIds.delete(sessionId);
    this.#sessionModes.delete(sessionId);
    this.trafficLog.sessionIds.delete(sessionId);
    if (this.#supports("close")) await this.connection.sendRequest("session/close", { sessionId });
  }

  async deleteThread(sessionId: string): Promise<void> {
    if (this.#supports("delete"))
      await isThreadFound(this.connection.sendRequest("session/delete", { sessionId }));
    if (this.agent.agentInfo?.name.endsWith("codex-acp")) await deleteArchivedThread(sessionId, this.options);
  }

  /** Sets the session back to its target mode, if the agent has changed it. */
  async prepareThread(sessionId: string): Promise<void> {
    await this.#promptDelays.get(sessionId);
    await this.#sessionModes.get(sessionId)?.ensureMode();
  }

  /**
   * With `sendsLateUpdates`, delays the session's next run. Nothing signals the last late update, and their lag grows
   * with the agent's load, so the delay is proportional to `cancelDurationMs`, the time that the agent took to stop.
   */
  delayNextRun(sessionId: string, cancelDurationMs: number): void {
    if (!this.dialect.sendsLateUpdates) return;
    const delayMs = Math.min(lateUpdateDelayMs.min + 2 * cancelDurationMs, lateUpdateDelayMs.max);
    this.#promptDelays.set(
      sessionId,
      setTimeout(delayMs).then(() => this.#promptDelays.delete(sessionId)),
    );
  }

  /** Sends a request that opens a session. If the agent shares MCP servers, only the first one lists them. */
  async #openSession<Response>(sendRequest: (params: SessionParams) => Promise<Response>): Promise<Response> {
    const { sharesMcpServers = false, opensSessionsSerially } = this.dialect;
    const openSession = async () => {
      const response = await sendRequest({
        ...this.#sessionParams,
        ...(this.#hasSharedMcpServers && { mcpServers: [] }),
      });
      this.#hasSharedMcpServers = sharesMcpServers;
      return response;
    };
    if (!opensSessionsSerially && !sharesMcpServers) return openSession();
    const opening = this.#lastOpening.then(openSession, openSession);
    this.#lastOpening = opening;
    return opening;
  }

  #supports(capability: "resume" | "close" | "delete"): boolean {
    return Boolean(this.agent.agentCapabilities?.sessionCapabilities?.[capability]);
  }

  async #initializeMode(sessionId: string, state: LoadSessionResponse): Promise<void> {
    const probedMode = this.getProbedMode();
    // The response for a loaded session may omit its modes.
    const target =
      probedMode && !hasModes(state)
        ? probedMode
        : findTargetMode(state, this.options.mode ?? probedMode?.modeId);
    if (!target) return;
    const mode = new SessionMode(this.connection, sessionId, target, state);
    this.#sessionModes.set(sessionId, mode);
    await mode.ensureMode();
  }

  async #dispatch<Result>(
    sessionId: string,
    deliver: (listener: SessionListener) => Result | Promise<Result>,
    isOutput = false,
  ): Promise<Result | undefined> {
    return this.#listenerSlots
      .get(sessionId)
      ?.dispatch(deliver, isOutput && this.completedSessionIds.has(sessionId));
  }

  #dispatchUpdate({ sessionId, update }: SessionNotification): void {
    const reportError = (error: unknown) =>
      void this.#dispatch(sessionId, (listener) => listener.handleError(error));
    const forwardUpdate = (forwarded: SessionUpdate) =>
      void this.#dispatch(
        sessionId,
        (listener) => listener.handleUpdate(forwarded),
        isOutputUpdate(forwarded),
      ).catch(reportError);
    forwardUpdate(update);
    const mode = this.#sessionModes.get(sessionId);
    if (!mode?.recordUpdate(update)) return;
    // Between turns there is no listener, and `prepareThread` retries before the next run.
    mode.restoreMode().catch(reportError);
    const title = `The agent left mode "${mode.target.modeId}", and is being set back to it.`;
    forwardUpdate({ sessionUpdate: "notice", severity: "warning", title });
  }
}

function toMcpServer([name, server]: [string, AcpMcpServer]): McpServer {
  const toPairs = (values: Readonly<Record<string, string>> = {}) =>
    Object.entries(values).map(([name, value]) => ({ name, value }));
  return "url" in server
    ? { type: "http", name, url: server.url, headers: toPairs(server.headers) }
    : { name, command: server.command, args: [...(server.args ?? [])], env: toPairs(server.env) };
}

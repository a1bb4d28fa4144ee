import { randomUUID } from "node:crypto";
import { JSONRPCClient, JSONRPCErrorException, JSONRPCServer, JSONRPCServerAndClient } from "json-rpc-2.0";
import type { AgentClient } from "../stdio/agent-protocol.js";
import { ListenerSlot } from "../stdio/listener-slot.js";
import type { StdioProcess } from "../stdio/stdio-process.js";
import type { TrafficLog } from "../stdio/traffic-log.js";
import type { SessionEvent } from "./events.js";
import { decodeFrames, encodeFrame } from "./framing.js";

/** The version of the SDK protocol that `events.ts` describes. */
const protocolVersion = 3;

/** Notifications that the adapter does not read, and that repeat the whole prompt or follow every other event. */
const unloggedTypePattern = /^(?:system\.message|session\.lifecycle|model\.(?!call_failure))/;

type EventListener = (event: SessionEvent) => void;

/** A JSON-RPC connection to one `copilot --headless` process. A Copilot session is the thread of a Midturn session. */
export class CopilotClient implements AgentClient {
  /** By Copilot session id. */
  readonly #listenerSlots = new Map<string, ListenerSlot<EventListener>>();
  readonly #rpc = new JSONRPCServerAndClient(
    new JSONRPCServer({ errorListener: () => {} }),
    new JSONRPCClient((message) => this.#writeMessage(message)),
    { errorListener: () => {} },
  );

  /** @param sessionParams - The parameters of `session.create` and `session.resume`. */
  constructor(
    readonly process: StdioProcess,
    private readonly sessionParams: object,
    readonly trafficLog: TrafficLog,
  ) {
    // Reading fails when the process exits, which `raceExit` reports.
    this.#readMessages().catch(() => process.terminate());
  }

  /** Performs the handshake. Rejects if the agent has another protocol version. */
  async initialize(): Promise<this> {
    const response = await this.sendRequest<{ protocolVersion: number }>("connect", {});
    if (response.protocolVersion !== protocolVersion) {
      throw new Error(
        `unsupported SDK protocol version ${response.protocolVersion}, expected ${protocolVersion}`,
      );
    }
    return this;
  }

  /** Rejects with `JSONRPCErrorException` for an error response, or `HarnessLostError` if the process exits first. */
  sendRequest<Result>(method: string, params: object): Promise<Result> {
    return this.process.raceExit(this.#rpc.request(method, params));
  }

  async startThread(): Promise<string> {
    const sessionId = randomUUID();
    await this.sendRequest("session.create", { ...this.sessionParams, sessionId });
    return sessionId;
  }

  resumeThread(sessionId: string): Promise<boolean> {
    return isSessionFound(this.sendRequest("session.resume", { ...this.sessionParams, sessionId }));
  }

  getListenerSlot(sessionId: string): ListenerSlot<EventListener> {
    return this.#listenerSlots.getOrInsertComputed(sessionId, () => new ListenerSlot());
  }

  unloadThread(sessionId: string): Promise<unknown> {
    this.#listenerSlots.delete(sessionId);
    this.trafficLog.sessionIds.delete(sessionId);
    return this.sendRequest("session.detach", { sessionId });
  }

  deleteThread(sessionId: string): Promise<unknown> {
    return isSessionFound(this.#deleteSession(sessionId));
  }

  async #deleteSession(sessionId: string): Promise<void> {
    const { success, error } = await this.sendRequest<{ success: boolean; error?: string }>(
      "session.delete",
      {
        sessionId,
      },
    );
    if (!success) throw new JSONRPCErrorException(`session.delete failed: ${error}`, 0);
  }

  #writeMessage(message: object): void {
    this.trafficLog.record("host", message);
    this.process.stdin.write(encodeFrame(message));
  }

  async #readMessages(): Promise<void> {
    for await (const message of decodeFrames(this.process.stdout)) {
      const { method, params } = message as {
        method?: string;
        params: { sessionId: string; event: SessionEvent };
      };
      const type = method === "session.event" ? params.event.type : method;
      if (!unloggedTypePattern.test(type ?? "")) this.trafficLog.record("agent", message);
      if (method !== "session.event") {
        await this.#rpc.receiveAndSend(message);
        continue;
      }
      const startsTurn = type === "assistant.turn_start" && !params.event.agentId;
      void this.#listenerSlots
        .get(params.sessionId)
        ?.dispatch((listener) => listener(params.event), startsTurn);
    }
  }
}

/** Returns whether `request` found its session. The protocol has no error code for that, only a message. */
async function isSessionFound(request: Promise<unknown>): Promise<boolean> {
  try {
    await request;
    return true;
  } catch (error) {
    if (error instanceof JSONRPCErrorException && /\bsession (?:file )?not found/i.test(error.message))
      return false;
    throw error;
  }
}

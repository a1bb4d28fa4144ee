import { appendFileSync } from "node:fs";

/** The option that records the JSON-RPC messages between a host and its agent. */
export interface TrafficLogOptions {
  /**
   * A file to which each message is appended as a JSON line, `{ time, sessionId, from, message }`. It is meant for
   * debugging: it contains whole conversations and credentials, and grows without limit.
   *
   * @defaultValue none
   */
  readonly trafficLog?: string | undefined;
}

type Sender = "host" | "agent";

interface JsonRpcMessage {
  readonly id?: unknown;
  readonly method?: string;
  readonly params?: { readonly sessionId?: string };
}

/** Records the messages of one JSON-RPC connection, each with the Midturn session that it belongs to. */
export class TrafficLog {
  /** The Midturn session id of each loaded thread, by thread id. */
  readonly sessionIds: Map<string, string> = new Map();
  /** The session of each request that awaits its response, by the responder and the request's id. */
  readonly #requestSessionIds = new Map<string, string | undefined>();

  /** @param path - The file to append to. If undefined, nothing is recorded. */
  constructor(private readonly path: string | undefined) {}

  /** Appends `message`. The write is synchronous, so that the file is complete when the host is killed. */
  record(from: Sender, message: object): void {
    if (!this.path) return;
    const line = { time: Date.now(), sessionId: this.#findSessionId(from, message), from, message };
    appendFileSync(this.path, `${JSON.stringify(line)}\n`, { mode: 0o600 });
  }

  #findSessionId(from: Sender, { id, method, params }: JsonRpcMessage): string | undefined {
    if (method === undefined) {
      const sessionId = this.#requestSessionIds.get(`${from} ${id}`);
      this.#requestSessionIds.delete(`${from} ${id}`);
      return sessionId;
    }
    const sessionId = this.sessionIds.get(params?.sessionId ?? "");
    const responder: Sender = from === "host" ? "agent" : "host";
    if (id !== undefined) this.#requestSessionIds.set(`${responder} ${id}`, sessionId);
    return sessionId;
  }
}

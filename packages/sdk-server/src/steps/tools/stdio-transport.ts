import type { ChildProcessWithoutNullStreams } from "node:child_process";
import { once } from "node:events";
import { writeSync } from "node:fs";
import { createInterface } from "node:readline";
import type { Readable } from "node:stream";
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from "@modelcontextprotocol/client";
import { getDefaultEnvironment } from "@modelcontextprotocol/client/stdio";
import { type McpServerOptions, redactSecrets } from "./mcp-options.js";
import { spawnSupervisedProcess } from "./supervised-process.js";

/** Timeout for a server to exit after its standard input closes, in milliseconds. It is then terminated. */
const exitTimeoutMs = 2000;
/** A larger message closes the connection, which fails every running call. */
const maxMessageBytes = 64 * 1024 * 1024;

/**
 * An MCP stdio transport whose server is a supervised process. `StdioClientTransport` cannot start a server in
 * its own process group, so a terminal's `SIGINT` would kill a running tool before the drain period.
 */
export class SupervisedStdioTransport implements Transport {
  onclose?: Transport["onclose"];
  onerror?: Transport["onerror"];
  onmessage?: Transport["onmessage"];
  readonly #readBuffer = new ReadBuffer({ maxBufferSize: maxMessageBytes });
  readonly #terminationController = new AbortController();
  readonly #exit = Promise.withResolvers<void>();
  #child: ChildProcessWithoutNullStreams | undefined;

  constructor(private readonly server: Extract<McpServerOptions, { command: string }>) {}

  /** The client detects a stdio transport by `pid` and `stderr`. */
  get pid(): number | undefined {
    return this.#child?.pid;
  }

  get stderr(): Readable | undefined {
    return this.#child?.stderr;
  }

  async start(): Promise<void> {
    const env = { ...getDefaultEnvironment(), ...this.server.env };
    const child = spawnSupervisedProcess({ ...this.server, env, signal: this.#terminationController.signal });
    if (child.pid) this.#child = child;
    child.on("error", (error) => this.onerror?.(error));
    child.once("exit", () => this.#exit.resolve());
    child.once("close", () => this.onclose?.());
    await once(child, "spawn");
    child.stdin.on("error", (error) => this.onerror?.(error));
    child.stdout.on("data", (chunk) => this.#readMessages(chunk));
    // Secrets are redacted line by line, because a chunk boundary could split one.
    createInterface({ input: child.stderr, crlfDelay: Infinity }).on("line", (line) =>
      forwardToStandardError(`${redactSecrets(line, this.server)}\n`),
    );
  }

  send(message: JSONRPCMessage): Promise<void> {
    return new Promise((resolve, reject) => {
      if (!this.#child) throw new Error(`The MCP server "${this.server.command}" is not running.`);
      this.#child.stdin.write(serializeMessage(message), (error) => (error ? reject(error) : resolve()));
    });
  }

  async close(): Promise<void> {
    if (!this.#child) return;
    this.#child.stdin.end();
    const timer = setTimeout(() => this.#terminationController.abort(), exitTimeoutMs);
    await this.#exit.promise;
    clearTimeout(timer);
  }

  #readMessages(chunk: Buffer): void {
    try {
      this.#readBuffer.append(chunk);
    } catch (error) {
      this.onerror?.(error as Error);
      void this.close();
    }
    for (;;) {
      try {
        const message = this.#readBuffer.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        this.onerror?.(error as Error);
      }
    }
  }
}

/** Writes a server's log output to standard error. An inherited descriptor could raise `SIGPIPE` in the server. */
function forwardToStandardError(text: string): void {
  try {
    writeSync(2, text);
  } catch {
    // Standard error is closed or full. The server's log output is dropped.
  }
}

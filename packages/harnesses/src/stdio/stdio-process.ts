import type { ChildProcessWithoutNullStreams } from "node:child_process";
import type { Readable, Writable } from "node:stream";
import { HarnessLostError, type SupervisedProcessOptions, spawnSupervisedProcess } from "@midturn/sdk-server";
import { waitForGroupExit } from "./process-group.js";

const exitTimeoutMs = 3_000;
const maxStderrLength = 2_000;

/** An agent process that communicates over its standard input and output. */
export class StdioProcess {
  readonly stdin: Writable;
  readonly stdout: Readable;
  /** Resolves after the process has exited, with the error that pending operations reject with. */
  readonly exited: Promise<HarnessLostError>;
  /** Resolves after the process and its descendants have exited. */
  readonly groupExited: Promise<void>;
  /** The last `maxStderrLength` characters of its standard error. */
  stderrTail = "";
  readonly #child: ChildProcessWithoutNullStreams;
  readonly #pendingRejects = new Set<(error: Error) => void>();
  #exitError: HarnessLostError | undefined;

  constructor(options: SupervisedProcessOptions) {
    const child = spawnSupervisedProcess(options);
    this.#child = child;
    this.stdin = child.stdin;
    this.stdout = child.stdout;
    child.stderr.setEncoding("utf8").on("data", (chunk: string) => {
      this.stderrTail = (this.stderrTail + chunk).slice(-maxStderrLength);
    });
    // EPIPE is followed by the exit, whose status is more informative.
    child.stdin.on("error", () => {});

    this.exited = new Promise<string>((resolve) => {
      child.on("error", ({ message }) => resolve(message));
      // "close" never fires while a grandchild holds the pipes open.
      child.on("exit", (code, signal) =>
        setImmediate(resolve, `its process exited with ${signal ?? `code ${code}`}`),
      );
    }).then((message) => {
      this.#exitError = new HarnessLostError(message);
      for (const stream of child.stdio) stream?.destroy();
      for (const reject of this.#pendingRejects) reject(this.#exitError);
      return this.#exitError;
    });
    this.groupExited = this.exited.then(() => waitForGroupExit(child));
  }

  /** Settles as `operation` does, or rejects with `HarnessLostError` if the process exits first. */
  raceExit<Value>(operation: PromiseLike<Value>): Promise<Value> {
    return new Promise((resolve, reject) => {
      if (this.#exitError) reject(this.#exitError);
      this.#pendingRejects.add(reject);
      operation.then(resolve, reject).then(() => this.#pendingRejects.delete(reject));
    });
  }

  /** Closes standard input, then escalates to SIGTERM and SIGKILL. Resolves with `groupExited`. */
  async terminate(): Promise<void> {
    this.stdin.end();
    const terminateTimer = setTimeout(() => this.#child.kill(), exitTimeoutMs);
    const killTimer = setTimeout(() => this.#child.kill("SIGKILL"), 2 * exitTimeoutMs);
    await this.exited;
    clearTimeout(terminateTimer);
    clearTimeout(killTimer);
    await this.groupExited;
  }
}

import { CaseAssertionError } from "../../assertion-error.js";
import { launchProcessGroup, type ProcessGroup } from "../../process-group.js";
import { readLines } from "../../read-lines.js";
import { truncateText } from "../../text/truncate.js";
import type { Trace } from "../trace/trace.js";
import {
  type AdapterInfo,
  type CommandName,
  type Commands,
  parseLine,
  type Reply,
} from "./adapter-protocol.js";
import type { View } from "./view.js";

/** Receives an adapter's output on behalf of one case. */
export interface AdapterListener {
  readonly trace: Trace;
  onView(view: View): void;
}

/** A command sent to the adapter. `reply` is set when the adapter replies. */
export interface PendingCommand {
  readonly name: CommandName;
  reply?: Reply;
}

const maxOutputBytes = 8 << 20;

/** One adapter process. A violation of the line protocol fails the case that is currently using it. */
export class Adapter {
  readonly #process: ProcessGroup;
  readonly #commands: PendingCommand[] = [];
  #listener: AdapterListener;
  #info: AdapterInfo | undefined;
  #outputByteCount = 0;
  #killed = false;

  constructor(command: readonly string[], listener: AdapterListener) {
    this.#listener = listener;
    this.#process = launchProcessGroup(command);
    const { stdout } = this.#process.child;
    stdout.on("data", (chunk: string) => {
      this.#outputByteCount += Buffer.byteLength(chunk);
      if (this.#outputByteCount <= maxOutputBytes) return;
      this.#failCase(
        "The adapter prints only replies and changed views.",
        "The adapter printed more than 8 MiB in one case.",
      );
      stdout.destroy();
    });
    readLines(stdout, (line) => this.#handleLine(line.trim()));
    this.setListener(listener);
  }

  /** Routes all further output to `listener`, and resets the output byte count. */
  setListener(listener: AdapterListener): this {
    this.#listener = listener;
    this.#outputByteCount = 0;
    // Subscribe again for each case, so that an exit between two cases is reported.
    void this.#process.ended.then((exitDescription) =>
      this.#failCase("The adapter runs until the suite kills it.", `The adapter ${exitDescription}.`),
    );
    return this;
  }

  /** Waits up to `timeoutMs` for the `ready` line. */
  async waitUntilReady(timeoutMs: number): Promise<AdapterInfo> {
    const adapterInfo = await this.#listener.trace.tryWaitUntil(timeoutMs, () => this.#info);
    if (adapterInfo) return adapterInfo;
    throw this.#createError(
      'The adapter prints a "ready" line.',
      `The adapter printed no "ready" line within ${timeoutMs} ms.`,
    );
  }

  /** Writes a command, without waiting for its reply. */
  sendCommand<N extends CommandName>(name: N, fields: Commands[N] & { sessionId?: string }): PendingCommand {
    const pendingCommand = { name };
    const line = JSON.stringify({ id: this.#commands.push(pendingCommand), command: name, ...fields });
    this.#listener.trace.record("process", `→ ${line}`);
    this.#process.child.stdin.write(`${line}\n`);
    return pendingCommand;
  }

  /** Kills the adapter's process group. */
  async kill(): Promise<void> {
    this.#killed = true;
    await this.#process.kill();
  }

  #createError(expected: string, actual: string): CaseAssertionError {
    const stderr = this.#process.getStderr().trim();
    // An adapter error violates no client requirement, so the list of requirements is empty.
    return new CaseAssertionError(
      expected,
      stderr ? `${actual} End of its standard error:\n${stderr}` : actual,
      [],
    );
  }

  #failCase(expected: string, actual: string) {
    if (!this.#killed) this.#listener.trace.fail(this.#createError(expected, actual));
  }

  #handleLine(line: string) {
    const { trace, onView } = this.#listener;
    if (line === "" || this.#killed || trace.failure) return;
    try {
      const parsed = parseLine(line);
      if ("ready" in parsed === (this.#info !== undefined))
        throw new Error('"ready" must be the first line, and must appear only once');
      if ("view" in parsed) {
        const { session, sequence } = parsed.view.state;
        trace.record("process", `← view of ${session?.id} at #${sequence}`, line);
        onView(parsed.view);
        return;
      }
      if ("ready" in parsed) this.#info = parsed.ready;
      else {
        const pendingCommand = this.#commands[parsed.reply.id - 1];
        if (!pendingCommand || pendingCommand.reply)
          throw new Error(`no pending command has id ${parsed.reply.id}`);
        pendingCommand.reply = parsed.reply;
      }
      trace.record("process", `← ${line}`);
    } catch (error) {
      const expected =
        "Each line of standard output is a ready line, a reply or a view. Logs go to standard error.";
      this.#failCase(
        expected,
        `The adapter printed an invalid line (${(error as Error).message}): ${truncateText(line, 300)}`,
      );
    }
  }
}

import { escapeForTerminalLine } from "@midturn/conformance/text";
import type { MidturnError, SessionEvent } from "@midturn/sdk-client";
import { describeWarning } from "@midturn/sdk-client/labels";
import { UserError } from "../user-error.js";

/** The exit code for each kind of failure. */
export const exitCodes = {
  refused: 1,
  unknown: 2,
  undelivered: 3,
  unfinished: 3,
  approval: 4,
  input: 4,
} as const;

/** A `UserError` whose `kind` selects the exit code. */
export class ExitError extends UserError {
  readonly kind: keyof typeof exitCodes;

  constructor(kind: keyof typeof exitCodes, message: string) {
    super(message);
    this.kind = kind;
  }
}

/** Writes one escaped line to stderr. */
export function printDiagnostic(text: string): void {
  process.stderr.write(`midturn: ${escapeForTerminalLine(text)}\n`);
}

/** Writes `event` to stderr if it is a warning. */
export function printWarning(event: SessionEvent): void {
  const warning = describeWarning(event);
  if (warning) printDiagnostic(warning);
}

/** Prints `error`, and sets the exit code if it is still 0. Rethrows an unexpected error. */
export function reportFailure(error: unknown, prefix = ""): void {
  if (!(error instanceof UserError || (error as Error).name === "MidturnError")) throw error;
  const { message, kind = "refused" } = error as ExitError | MidturnError;
  printDiagnostic(prefix + message);
  process.exitCode ||= exitCodes[kind];
}

/** Runs `command`, and exits after its output is flushed. EPIPE on stdout exits without a message. */
export async function runAndExit(command: () => Promise<void>): Promise<never> {
  const streams = [process.stdout, process.stderr];
  process.stderr.on("error", () => {});
  process.stdout.on("error", (error: NodeJS.ErrnoException) => {
    if (error.code !== "EPIPE")
      reportFailure(new UserError(`Cannot write to standard output: ${error.message}`));
    process.exit();
  });
  await command().catch(reportFailure);
  await Promise.all(streams.map((stream) => new Promise((resolve) => stream.write("", resolve))));
  // A failed write emits its error event just after its callback.
  await new Promise(setImmediate);
  process.exit();
}

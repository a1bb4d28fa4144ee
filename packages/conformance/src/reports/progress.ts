import type { CaseResult } from "../result.js";
import { escapeControlCharacters, escapeToSingleLine } from "../text/control-characters.js";
import { formatCaseCounts, formatDuration, getCaseLabel } from "./labels.js";

/** Displays the progress of a run. */
export interface Progress {
  /** Counts a finished case. */
  update(result: CaseResult): void;
  /** Prints `message` on its own line. */
  log(message: string): void;
  /** Clears the progress bar, and stops printing. */
  close(): void;
}

const barWidth = 20;
const clearLine = "\r\x1b[K";
const statusIntervalMs = 10_000;

/**
 * Creates a progress display for `total` cases. It prints each failure as it occurs. On a TTY it also draws a
 * single-line bar, and on any other stream it prints a status line every 10 seconds.
 */
export function createProgress(
  stream: { write(text: string): unknown; readonly isTTY?: boolean; readonly columns?: number },
  total: number,
): Progress {
  const startTime = performance.now();
  const finishedCases: CaseResult[] = [];
  let selectedCount = total;
  const formatStatus = () =>
    `${finishedCases.length}/${selectedCount}  ${finishedCases.length > 0 ? formatCaseCounts(finishedCases) : "starting"}`;

  function drawBar() {
    if (!stream.isTTY) return;
    const filledWidth = Math.round(
      (barWidth * finishedCases.length) / Math.max(selectedCount, finishedCases.length, 1),
    );
    const lastId = escapeToSingleLine(finishedCases.at(-1)?.id ?? "");
    const line = `${"█".repeat(filledWidth).padEnd(barWidth, "░")} ${formatStatus()}  ${lastId}`.trimEnd();
    // Truncate to the terminal width, since a carriage return cannot overwrite a wrapped line.
    stream.write(clearLine + line.slice(0, (stream.columns || 80) - 1));
  }

  function log(message: string) {
    // Later lines are indented, so that untrusted text cannot forge a report line.
    const text = escapeControlCharacters(message).replaceAll("\n", "\n  ");
    stream.write(
      `${stream.isTTY ? clearLine : ""}[${formatDuration(performance.now() - startTime)}] ${text}\n`,
    );
    drawBar();
  }

  const timer = stream.isTTY ? undefined : setInterval(() => log(formatStatus()), statusIntervalMs).unref();
  drawBar();
  return {
    log,
    update(result) {
      if (result.unselected) selectedCount--;
      else finishedCases.push(result);
      if (result.failure)
        log(`${result.id} ${getCaseLabel(result).text}: ${result.failure.requirements.join(" ")}`);
      else drawBar();
    },
    close() {
      clearInterval(timer);
      if (stream.isTTY) stream.write(clearLine);
    },
  };
}

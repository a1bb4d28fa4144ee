import type { Report, ToolResultFile } from "../harness.js";
import type { HarnessCommand } from "../rules/commands.js";
import type { SessionState } from "../rules/state.js";

/** Bounded because appending a part copies the step's array of parts. */
const maxStepParts = 1024;
/** Estimated size of a stored report, excluding its text, in characters. */
const reportOverhead = 32;
/** Estimated size of a stored file and its reference, excluding its data, in characters. */
const fileOverhead = 256;
/** Estimated size of a job that is waiting for a commit, in characters. */
const pendingJobOverhead = 1024;

/** Bounds the memory of one run: its open step, and its uncommitted reports. */
export class OutputMeter {
  #uncommittedLength = 0;
  #stepLength = 0;
  #stepCount: number | undefined;
  #isStepFull = false;

  constructor(
    private readonly limit: number,
    /** Receives the failure message when a limit is exceeded. */
    private readonly onOverflow: (message: string) => void,
  ) {}

  /** Counts characters and jobs that are waiting for a commit. Returns false if they exceed the limit. */
  enqueue(characterCount: number, jobCount: number): boolean {
    this.#uncommittedLength += characterCount + jobCount * pendingJobOverhead;
    if (this.#uncommittedLength <= this.limit) return true;
    this.onOverflow(
      `The agent's output ran about ${this.limit} characters ahead of the store (maxStepCharacters).`,
    );
    return false;
  }

  dequeue(characterCount: number): void {
    this.#uncommittedLength -= characterCount + pendingJobOverhead;
  }

  /** Counts output that is about to be added to the open step. Returns false once a limit is exceeded. */
  admitToStep({ turn }: SessionState, characterCount: number): boolean {
    if (this.#isStepFull) return false;
    if (turn?.stepCount !== this.#stepCount) this.#stepLength = 0;
    this.#stepCount = turn?.stepCount;
    this.#stepLength += characterCount + reportOverhead;
    const isWithinPartLimit = (turn?.step?.parts.length ?? 0) <= maxStepParts;
    if (isWithinPartLimit && this.#stepLength <= this.limit) return true;
    this.#isStepFull = true;
    const limit = isWithinPartLimit
      ? `about ${this.limit} characters (maxStepCharacters)`
      : `${maxStepParts} parts`;
    this.onOverflow(`The agent's output in one step exceeded the limit of ${limit}.`);
    return false;
  }
}

/** Returns the estimated size of the output in a command, in characters. */
export function estimateCommandLength(command: HarnessCommand): number {
  if (command.type === "report") return estimateReportLength(command.reports);
  if (command.type !== "requestInput") return 0;
  return command.prompt.length + command.schema.length + (command.state?.length ?? 0);
}

function estimateReportLength(reports: readonly Report[]): number {
  let length = reportOverhead * (reports.length - 1);
  for (const report of reports) {
    for (const [field, value] of Object.entries(report)) {
      if (typeof value === "string") length += value.length;
      else if (field === "value" || field === "structuredOutput")
        length += JSON.stringify(value)?.length ?? 0;
    }
    for (const { mediaType, name = "", data } of getReportFiles(report))
      length += fileOverhead + mediaType.length + name.length + data.length;
  }
  return length;
}

function getReportFiles(report: Report): readonly ToolResultFile[] {
  if (report.type === "file") return [report.file];
  return report.type === "toolResult" ? (report.files ?? []) : [];
}

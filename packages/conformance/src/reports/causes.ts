import type { CaseResult } from "../result.js";
import { truncateText } from "../text/truncate.js";

/** Failed cases whose assertions expected the same behavior. */
export interface FailureGroup {
  /** The expected behavior, without the values that differ between cases. */
  readonly expected: string;
  /** The ids of the violated requirements, the most frequent first. */
  readonly requirements: readonly string[];
  readonly cases: readonly CaseResult[];
}

/** Groups the failed cases in `cases` by cause, the largest group first. */
export function groupByCause(cases: readonly CaseResult[]): FailureGroup[] {
  const failedCases = cases.filter(({ failure }) => failure);
  return [...Map.groupBy(failedCases, ({ failure }) => normalizeExpectation(failure?.expected ?? ""))]
    .map(([expected, cases]) => ({ expected, requirements: listViolatedRequirements(cases), cases }))
    .sort((a, b) => b.cases.length - a.cases.length);
}

/** Returns the ids of the requirements that `cases` violated, the most frequent first. */
export function listViolatedRequirements(cases: readonly CaseResult[]): string[] {
  const ids = cases.flatMap(({ failure }) => failure?.requirements ?? []);
  return [...Map.groupBy(ids, (id) => id)].sort(([, a], [, b]) => b.length - a.length).map(([id]) => id);
}

/** Formats a cause as one line, such as `TOOL-4 (7 cases): expected an approval that names the model's tool`. */
export function formatCause({ expected, requirements, cases }: FailureGroup): string {
  const caseCount = cases.length === 1 ? "1 case" : `${cases.length} cases`;
  return `${requirements.join(", ")} (${caseCount}): expected ${expected}`.trimStart();
}

// An assertion puts the expected value after a colon. Trace tokens, message ids and sequences differ in each case.
function normalizeExpectation(expected: string): string {
  return truncateText(
    expected
      .replace(/: .*/s, "")
      .replace(/\bref_\w*_[0-9a-f]{8}/g, "the message")
      .replace(/\bsay_\w*_[0-9a-f]{8}/g, "the model's text")
      .replace(/\bout_\w*_[0-9a-f]{8}/g, "the tool's output")
      .replace(/\bticket_[0-9a-f]{24}/g, "the tool call")
      .replace(/^message \S+ to/, "a message to")
      .replace(/ at #\d+| \w+_[0-9a-f]{24}/g, ""),
  );
}

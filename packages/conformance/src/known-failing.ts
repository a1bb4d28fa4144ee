import { readFileSync } from "node:fs";
import type { CaseResult, RunResult } from "./result.js";
import { createSelection } from "./selection.js";

/**
 * Reads a known-failing file: one case id or glob per line, with `#` comments.
 *
 * @throws Error if `file` cannot be read.
 */
export function readKnownFailing(file: string): string[] {
  return new TextDecoder()
    .decode(readFileSync(file))
    .split("\n")
    .map((line) => line.replace(/#.*/s, "").trim())
    .filter(Boolean);
}

/**
 * Sets `knownFailing` on each failed case that an entry matches. An entry is stale if it matches no applicable
 * case, or a case that passed. Each stale entry is appended as a failed case with the id `known-failing/<entry>`.
 */
export function applyKnownFailing(
  cases: readonly CaseResult[],
  entries: readonly string[],
  formatRerunCommand: (id: string) => string,
): CaseResult[] {
  const staleEntryResults = entries.flatMap((entry): CaseResult[] => {
    const matchesEntry = createSelection([entry]);
    const matchedCases = cases.filter(({ id, outcome }) => matchesEntry(id) && outcome !== "not_applicable");
    const passedCase = matchedCases.find(({ outcome }) => outcome === "passed");
    if (matchedCases.length > 0 && !passedCase) return [];
    const failure = {
      requirements: [],
      expected: `${entry} to fail, because the known-failing file lists it`,
      actual: `${passedCase ? `${passedCase.id} passed` : "It matches no applicable case"}. Remove the entry.`,
      rerun: formatRerunCommand(passedCase?.id ?? entry),
    };
    const id = `known-failing/${entry}`;
    return [{ id, requirements: [], outcome: "failed", durationMs: 0, failure, timeline: [] }];
  });
  const markedResults = cases.map((result) =>
    result.outcome === "failed" && isKnownFailing(result.id, entries)
      ? { ...result, knownFailing: true }
      : result,
  );
  return [...markedResults, ...staleEntryResults];
}

/** Whether any of `entries` matches the case `id`. */
export function isKnownFailing(id: string, entries: readonly string[]): boolean {
  return entries.some((entry) => createSelection([entry])(id));
}

/** Whether a case failed, and is neither advisory nor listed as known to fail. */
export function isUnexpectedFailure({ outcome, advisory, knownFailing }: CaseResult): boolean {
  return outcome === "failed" && !advisory && !knownFailing;
}

/**
 * Returns the process exit code: 0 if certified, 1 if not, and 2 if the suite could not run. Without an unexpected
 * failure or a case that exceeded its start or retry timeout,
 * it is also 0 for a run with known failures, and for a `narrowed` run in which at least one case passed.
 */
export function getExitCode(result: RunResult, { narrowed = false }: { narrowed?: boolean } = {}): 0 | 1 | 2 {
  if (result.cases.some(isUnexpectedFailure)) return 1;
  if (result.error !== undefined) return 2;
  if (result.cases.some(({ timedOut, outcome, advisory }) => timedOut && outcome === "not_run" && !advisory))
    return 1;
  const isAcceptable = result.cases.some(
    ({ outcome, knownFailing }) => knownFailing || (narrowed && outcome === "passed"),
  );
  return result.certified || isAcceptable ? 0 : 1;
}

import { getRequirement } from "../requirements/index.js";
import type { CaseResult, LevelResult, RunResult } from "../result.js";

/** The severity of a label. Each report format maps it to a color. */
export type Severity = "good" | "bad" | "warning" | "plain";

/** Display text with its severity. */
export interface Label {
  readonly text: string;
  readonly severity: Severity;
}

const caseLabels = {
  failed: { text: "failed", severity: "bad" },
  known: { text: "failed (known)", severity: "warning" },
  advisory: { text: "failed (advisory)", severity: "warning" },
  not_run: { text: "not run", severity: "warning" },
  passed: { text: "passed", severity: "good" },
  not_applicable: { text: "not applicable", severity: "plain" },
  unselected: { text: "not selected", severity: "plain" },
} as const;

/** Returns a case's label. Known failures and advisory failures have separate labels. */
export function getCaseLabel({ outcome, knownFailing, advisory, unselected }: CaseResult): Label {
  if (unselected) return caseLabels.unselected;
  if (outcome === "failed" && knownFailing) return caseLabels.known;
  if (outcome === "failed" && advisory) return caseLabels.advisory;
  return caseLabels[outcome];
}

/** Cases with the same label. */
export interface CaseGroup extends Label {
  readonly cases: readonly CaseResult[];
}

/** Groups cases by label, failures first. Empty groups are omitted. */
export function groupCases(cases: readonly CaseResult[]): CaseGroup[] {
  return Object.values(caseLabels)
    .map((label) => ({ ...label, cases: cases.filter((result) => getCaseLabel(result) === label) }))
    .filter((group) => group.cases.length > 0);
}

/** Like `groupCases`, without the cases that were not selected. */
export function groupSelectedCases(cases: readonly CaseResult[]): CaseGroup[] {
  return groupCases(cases.filter(({ unselected }) => !unselected));
}

/** Returns the levels to display: none for a partial run, in which their status is not informative. */
export function getDisplayedLevels({ narrowed, certified, levels }: RunResult): readonly LevelResult[] {
  return narrowed && !certified ? [] : levels;
}

/** Formats the number of cases for each label, such as `1 failed, 20 passed`. */
export function formatCaseCounts(cases: readonly CaseResult[]): string {
  const counts = groupCases(cases).map((group) => `${group.cases.length} ${group.text}`);
  return counts.join(", ") || "no cases";
}

/** Returns the label of a level's status. */
export function getLevelLabel({ status }: LevelResult): Label {
  const severityByStatus = {
    certified: "good",
    failed: "bad",
    unverified: "warning",
    not_applicable: "plain",
  } as const;
  return { text: status.replace("_", " "), severity: severityByStatus[status] };
}

/** Returns the label of the run's overall status. */
export function getRunLabel({ error, kind, certified, narrowed, levels, cases }: RunResult): Label {
  if (error !== undefined) return { text: "Could not run", severity: "warning" };
  const hasFailure = cases.some((result) => result.outcome === "failed" && !result.advisory);
  if (kind === "live")
    return { text: "Live check, not a certificate", severity: hasFailure ? "bad" : "plain" };
  const passedCount = cases.filter(({ outcome }) => outcome === "passed").length;
  const isIncomplete = cases.some(({ outcome, unselected }) => outcome === "not_run" && !unselected);
  if (narrowed && !certified && !hasFailure && !isIncomplete && passedCount > 0)
    return {
      text: `Passed ${passedCount} selected ${passedCount === 1 ? "case" : "cases"} (not a certificate)`,
      severity: "good",
    };
  if (!certified) return { text: "Not certified", severity: hasFailure ? "bad" : "warning" };
  const certifiedLevels = levels.filter(({ status }) => status === "certified").map(({ level }) => level);
  return {
    text: `Certified: ${certifiedLevels.includes("full") ? "full" : certifiedLevels.join(", ")}`,
    severity: "good",
  };
}

/** Returns the report title, such as `Midturn client conformance`. */
export function getReportTitle({ kind }: RunResult): string {
  return kind === "live" ? "Midturn live check" : `Midturn ${kind} conformance`;
}

/** Formats key-value pairs, such as `suite 0.1.0, node 26.0.0`. */
export function formatPairs(values: Readonly<Record<string, string>>): string {
  return Object.entries(values)
    .map((pair) => pair.join(" "))
    .join(", ");
}

/** Formats a requirement's text and the path of its specification page. */
export function formatRequirement(id: string): string {
  const requirement = getRequirement(id);
  return requirement ? `${requirement.text} (docs/spec/${requirement.page})` : "Not in the specification.";
}

/** Formats milliseconds, such as `85 ms` or `1.2 s`. */
export function formatDuration(ms: number): string {
  return ms < 1000 ? `${Math.round(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}

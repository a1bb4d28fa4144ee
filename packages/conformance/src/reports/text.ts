import type { CaseResult, RunResult, TimelineEntry } from "../result.js";
import { escapeControlCharacters, escapeToSingleLine } from "../text/control-characters.js";
import { truncateText } from "../text/truncate.js";
import { type FailureGroup, formatCause, groupByCause, listViolatedRequirements } from "./causes.js";
import type { CaseGroup, Label } from "./labels.js";
import {
  formatCaseCounts,
  formatDuration,
  formatPairs,
  formatRequirement,
  getCaseLabel,
  getDisplayedLevels,
  getLevelLabel,
  getReportTitle,
  getRunLabel,
  groupSelectedCases,
} from "./labels.js";

/** Options of `renderText` and `renderFailure`. */
export interface TextOptions {
  /** Whether to use ANSI colors. @defaultValue false */
  readonly color?: boolean;
}

const labelWidth = 12;
const maxLineWidth = 110;
const maxTimelineEntries = 60;
const maxListedCaseIds = 8;
const maxRequestItems = 4;
const colors = { good: 32, bad: 31, warning: 33, plain: 39 };

function colorizeLabel({ text, severity }: Label, { color }: TextOptions): string {
  return color ? `\x1b[1;${colors[severity]}m${text}\x1b[0m` : text;
}

/** Formats a labeled field. Every line of `text` is indented, so that untrusted text cannot forge a report line. */
function formatField(name: string, text: string): string {
  return `  ${name.padEnd(labelWidth - 1)} ${escapeControlCharacters(text).replaceAll("\n", `\n  ${" ".repeat(labelWidth)}`)}`;
}

const wrappedLinePattern = new RegExp(`(.{1,${maxLineWidth - labelWidth - 2}})(?: |$)`, "g");
const wrapText = (text: string) => text.replace(wrappedLinePattern, "$1\n").trimEnd();

function formatTimeline(timeline: readonly TimelineEntry[]): string {
  const omittedCount = timeline.length - maxTimelineEntries;
  const lines = timeline
    .slice(-maxTimelineEntries)
    .flatMap(({ atMs, lane, summary, detail }) => [
      `${atMs.toFixed(0).padStart(5)} ms  ${lane.padEnd(7)}  ${escapeToSingleLine(summary)}`,
      ...(lane === "model" && detail ? detail.split("\n").slice(-maxRequestItems) : []).map(
        (item) => `${" ".repeat(19)}| ${item}`,
      ),
    ]);
  return [
    ...(omittedCount > 0 ? [`(${omittedCount} earlier entries are in the JSON and HTML reports)`] : []),
    ...lines,
  ].join("\n");
}

/** Renders a failed case: its requirements, expected and actual behavior, timeline and rerun command. */
export function renderFailure(result: CaseResult, options: TextOptions = {}): string {
  const { id, failure, reason, timeline } = result;
  const { text, severity } = getCaseLabel(result);
  const lines = [
    `${colorizeLabel({ text: text.toUpperCase(), severity }, options)} ${escapeToSingleLine(id)}`,
  ];
  if (reason) lines.push(formatField("Reason", reason));
  if (failure) {
    lines.push(
      ...failure.requirements.map((id) =>
        formatField(escapeToSingleLine(id), wrapText(formatRequirement(id))),
      ),
    );
    lines.push(formatField("Expected", failure.expected), formatField("Actual", failure.actual));
  }
  if (timeline.length > 0) lines.push(formatField("Timeline", formatTimeline(timeline)));
  if (failure) lines.push(formatField("Rerun", failure.rerun));
  return lines.join("\n");
}

function formatCaseIds(cases: readonly CaseResult[]): string {
  const ids = cases.slice(0, maxListedCaseIds).map(({ id }) => id);
  const overflowSuffix = cases.length > ids.length ? ` and ${cases.length - ids.length} more` : "";
  return wrapText(escapeToSingleLine(ids.join(", ") + overflowSuffix)).replace(/^/gm, "    ");
}

/** Formats an index of the causes, then one case of each cause in full. */
function formatFailedCases(group: CaseGroup, options: TextOptions): string[] {
  const causes = groupByCause(group.cases);
  const heading = colorizeLabel({ ...group, text: `${group.text.toUpperCase()}, BY CAUSE` }, options);
  const index = causes.map(
    (cause, causeIndex) =>
      `  ${causeIndex + 1}. ${escapeToSingleLine(formatCause(cause))}\n${formatCaseIds(cause.cases)}`,
  );
  return [[heading, ...index].join("\n"), ...causes.map((cause) => formatCauseDetails(cause, options))];
}

function formatCauseDetails({ cases }: FailureGroup, options: TextOptions): string {
  // The shortest timeline is the easiest to read.
  const [example, ...otherCases] = cases.toSorted((a, b) => a.timeline.length - b.timeline.length);
  const otherLines = otherCases.map(({ id, failure }) =>
    escapeToSingleLine(`${id}: ${truncateText(failure?.actual.split("\n")[0] ?? "", 100)}`),
  );
  return [
    example && renderFailure(example, options),
    otherLines.length > 0 && formatField("Same cause", otherLines.join("\n")),
  ]
    .filter(Boolean)
    .join("\n");
}

/** Formats cases that were not run or not applicable, grouped by reason. */
function formatSkippedCases(group: CaseGroup, options: TextOptions): string {
  const lines = [...Map.groupBy(group.cases, ({ reason }) => reason ?? "No reason was given.")].map(
    ([reason, cases]) => `  ${escapeToSingleLine(reason)}\n${formatCaseIds(cases)}`,
  );
  return [colorizeLabel({ ...group, text: group.text.toUpperCase() }, options), ...lines].join("\n");
}

/** Renders the report for a terminal. The run's status is the last line, so that it does not scroll away. */
export function renderText(result: RunResult, options: TextOptions = {}): string {
  const details = groupSelectedCases(result.cases).flatMap((group) => {
    const outcome = group.cases[0]?.outcome;
    if (outcome === "failed") return formatFailedCases(group, options);
    return outcome === "passed" ? [] : [formatSkippedCases(group, options)];
  });
  const violatedIds = listViolatedRequirements(result.cases.filter(({ advisory }) => !advisory));
  const summary = [
    `${getReportTitle(result)}: ${escapeToSingleLine(result.subject)}`,
    formatField("Versions", formatPairs(result.versions)),
    ...(formatPairs(result.settings) ? [formatField("Settings", formatPairs(result.settings))] : []),
    formatField("Cases", `${formatCaseCounts(result.cases)} (${formatDuration(result.durationMs)})`),
    ...(violatedIds.length > 0 ? [formatField("Violated", wrapText(violatedIds.join(", ")))] : []),
    ...(result.warnings ?? []).map((warning) => formatField("Warning", wrapText(warning))),
    ...getDisplayedLevels(result).map(
      (level) =>
        formatField(level.level, "") +
        colorizeLabel(getLevelLabel(level), options) +
        (level.reason ? `: ${escapeToSingleLine(level.reason)}` : ""),
    ),
    ...(result.features ? [formatField("Features", result.features.join(", "))] : []),
  ];
  const error =
    result.error === undefined ? "" : `: ${escapeControlCharacters(result.error).replaceAll("\n", "\n  ")}`;
  return `${[...details, summary.join("\n"), colorizeLabel(getRunLabel(result), options) + error].join("\n\n")}\n`;
}

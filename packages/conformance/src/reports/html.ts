import { isUnexpectedFailure } from "../known-failing.js";
import type { CaseFailure, CaseResult, RunResult, TimelineEntry } from "../result.js";
import { type Markup, markup } from "../text/markup.js";
import { formatCause, groupByCause } from "./causes.js";
import { stylesheet } from "./html-style.js";
import type { CaseGroup } from "./labels.js";
import {
  formatCaseCounts,
  formatDuration,
  formatPairs,
  formatRequirement,
  getDisplayedLevels,
  getLevelLabel,
  getReportTitle,
  getRunLabel,
  groupSelectedCases,
} from "./labels.js";

const laneOrder = ["call", "event", "agent", "model", "tool", "process"] as const;

const renderRow = (name: string, value: string | Markup) => markup`<dt>${name}</dt><dd>${value}</dd>`;

function renderRequirementRow(id: string): Markup {
  const segments = formatRequirement(id)
    .split("`")
    .map((segment, index) => (index % 2 ? markup`<code>${segment}</code>` : segment));
  return renderRow(id, markup`${segments}`);
}

function renderFailureRows({ requirements, expected, actual, rerun }: CaseFailure): Markup[] {
  return [
    ...requirements.map(renderRequirementRow),
    renderRow("Expected", markup`<pre class="good">${expected}</pre>`),
    renderRow("Actual", markup`<pre class="bad">${actual}</pre>`),
    renderRow("Rerun", markup`<pre class="command">${rerun}</pre>`),
  ];
}

function renderTimeline(timeline: readonly TimelineEntry[]): Markup {
  const lanes = laneOrder.filter((lane) => timeline.some((entry) => entry.lane === lane));
  const rows = timeline.map(({ atMs, lane, summary, detail }) => {
    const entry = detail
      ? markup`<details class="${lane}"><summary>${summary}</summary><pre>${detail}</pre></details>`
      : markup`<div class="${lane}">${summary}</div>`;
    return markup`<tr><td>${atMs.toFixed(0)}${lanes.map((name) => markup`<td>${name === lane && entry}`)}\n`;
  });
  return markup`<div class="timeline"><table>
<thead><tr><th>ms${lanes.map((lane) => markup`<th class="${lane}">${lane}`)}</thead>
${rows}</table></div>`;
}

function renderCaseDetails(result: CaseResult, isOpen = false): Markup {
  const { id, requirements, outcome, reason, failure, timeline, durationMs } = result;
  const wasRun = outcome === "passed" || outcome === "failed";
  return markup`<details class="case" id="${id}"${isOpen && markup` open`}>
<summary><b>${id}</b><span>${reason ?? (failure?.requirements ?? requirements).join(" ")}</span>${wasRun && markup`<i>${formatDuration(durationMs)}</i>`}</summary>
<dl>${failure ? renderFailureRows(failure) : requirements.map(renderRequirementRow)}</dl>
${timeline.length > 0 && renderTimeline(timeline)}</details>\n`;
}

function renderSection({ text, severity, cases }: CaseGroup): Markup {
  const causes = groupByCause(cases).map(
    (cause) =>
      markup`<h3>${formatCause(cause)}</h3>\n${cause.cases.map((result, index) => renderCaseDetails(result, index === 0))}`,
  );
  const content = causes.length > 0 ? causes : cases.map((result) => renderCaseDetails(result));
  return markup`<section class="${severity}"><h2>${text} <span>${cases.length}</span></h2>\n${content}</section>\n`;
}

/** Renders a self-contained HTML page with no scripts. Failures come first. */
export function renderHtml(result: RunResult): string {
  const { text, severity } = getRunLabel(result);
  const groups = groupSelectedCases(result.cases);
  const causes = groupByCause(result.cases.filter(isUnexpectedFailure)).map(
    (cause) => markup`<li><a href="#${cause.cases[0]?.id}">${formatCause(cause)}</a>`,
  );
  const levels = getDisplayedLevels(result).map((level) => {
    const { text, severity } = getLevelLabel(level);
    return markup`<li class="${severity}"><b>${level.level}</b> <em>${text}</em><p>${level.reason}</p>`;
  });
  const capabilities =
    result.capabilities !== undefined &&
    markup`<details><summary>Declared by the agent</summary><pre>${JSON.stringify(result.capabilities, null, 2)}</pre></details>`;
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${text} · ${getReportTitle(result)}</title>
<style>${stylesheet}</style>
<header class="${severity}">
<p>${getReportTitle(result)}</p>
<h1>${text}</h1>
${result.error !== undefined && markup`<pre class="warning">${result.error}</pre>`}
${causes.length > 0 && markup`<ol class="causes">${causes}</ol>`}
${result.warnings?.map((warning) => markup`<pre class="warning">${warning}</pre>`)}
<div class="bar">${groups.map(({ severity, cases }) => markup`<span class="${severity}" style="flex:${cases.length}"></span>`)}</div>
<dl>${[
    renderRow("Cases", formatCaseCounts(result.cases)),
    result.features && renderRow("Further features verified", result.features.join(", ")),
    renderRow("Subject", markup`<code>${result.subject}</code>`),
    renderRow("Versions", formatPairs(result.versions)),
    formatPairs(result.settings) && renderRow("Settings", formatPairs(result.settings)),
    renderRow("Run", `${result.startTime}, in ${formatDuration(result.durationMs)}`),
    capabilities && renderRow("Capabilities", capabilities),
  ]}</dl>
<ul class="levels">${levels}</ul>
</header>
<main>
${groups.map(renderSection)}</main>
</html>
`.source;
}

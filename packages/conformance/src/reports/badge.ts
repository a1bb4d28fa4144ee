import { makeBadge } from "badge-maker";
import type { RunResult } from "../result.js";
import { markup } from "../text/markup.js";
import { formatPairs, getReportTitle, getRunLabel } from "./labels.js";

const colorsBySeverity = { good: "#1a7f37", bad: "#cf222e", warning: "#9a6700", plain: "#59636e" };

/** Renders the run's status as an SVG badge. The label has the suite's version, and the `<title>` has all versions. */
export function renderBadge(result: RunResult): string {
  const { text, severity } = getRunLabel(result);
  const badge = makeBadge({
    label: `midturn ${result.versions.suite ?? ""}`,
    labelColor: "#32383f",
    message: text.toLowerCase(),
    color: colorsBySeverity[severity],
  });
  // badge-maker has no option for the title.
  const titleElement = markup`<title>${getReportTitle(result)}. ${text}. Versions: ${formatPairs(result.versions)}.</title>`;
  return `${badge.replace(/<title>.*?<\/title>/s, () => titleElement.source)}\n`;
}

import { fileURLToPath } from "node:url";
import { getRequirement } from "@midturn/conformance";
import { subjects } from "../bare/subjects.js";
import { findCause } from "./causes.js";
import { entries } from "./entries.js";
import { readResults } from "./results.js";

/** The path of the generated page. */
export const pagePath = fileURLToPath(new URL("../../docs/scoreboard.md", import.meta.url));

const formatRow = (...cells) => `| ${cells.join(" | ")} |`;
const formatTable = (headings, rows) =>
  [headings, headings.map(() => "---"), ...rows].map((cells) => formatRow(...cells)).join("\n");
const formatCode = (text) => `\`${text}\``;
const formatCodeList = (texts) => texts.map(formatCode).join(", ");
const formatEnum = (value) =>
  value
    .replace(/^[A-Z]+_/, "")
    .replace("_", " ")
    .toLowerCase();
const formatRules = (ids) =>
  [...new Set(ids)]
    .sort()
    .map((id) => `[${id}](spec/${getRequirement(id).page}#${id})`)
    .join(", ");

/** Returns the entries that have `section`, as pairs of a name and that section. */
function getMeasuredEntries(section) {
  return Object.keys(entries)
    .map((name) => [name, readResults(name)[section]])
    .filter(([, result]) => result);
}

function renderResults() {
  const rows = Object.entries(entries).map(([name, { packageName }]) => {
    const { certification } = readResults(name);
    if (!certification) return [formatCode(name), formatCode(packageName), "Not measured", "", "", "", ""];
    const { version, levels, passedCount, failures, notRun, seconds } = certification;
    return [
      formatCode(name),
      `${formatCode(packageName)} ${version}`,
      levels.join(", ") || "None",
      passedCount,
      `${Object.keys(failures).length}${notRun.length > 0 ? `, and ${notRun.length} not run` : ""}`,
      formatRules(Object.values(failures).flat()),
      seconds.join(", "),
    ];
  });
  return formatTable(["Agent", "Package", "Levels", "Passed", "Failed", "Rules broken", "Seconds"], rows);
}

function renderMachines() {
  const byMachine = Map.groupBy(
    getMeasuredEntries("certification"),
    ([, { date, machine }]) => `${date}, on ${machine}`,
  );
  return [...byMachine]
    .map(([runDescription, group]) => `- ${runDescription}: ${formatCodeList(group.map(([name]) => name))}`)
    .join("\n");
}

function renderFeatures() {
  const measuredEntries = getMeasuredEntries("certification");
  const isCommon = (feature) =>
    measuredEntries.every(([, { declaredFeatures }]) => declaredFeatures.includes(feature));
  const rows = measuredEntries.map(([name, { steering, receipt, declaredFeatures, verifiedFeatures }]) => [
    formatCode(name),
    formatEnum(steering),
    formatEnum(receipt),
    formatCodeList(declaredFeatures.filter((feature) => !isCommon(feature))),
    formatCodeList(verifiedFeatures),
  ]);
  return `${formatTable(["Agent", "Steering", "Receipts", "Declared features", "Verified beyond the levels"], rows)}

Every agent above also declares ${formatCodeList(measuredEntries[0]?.[1].declaredFeatures.filter(isCommon) ?? [])}.`;
}

function renderFailures() {
  const rows = getMeasuredEntries("certification").flatMap(([name, { failures }]) =>
    [...Map.groupBy(Object.keys(failures), (id) => findCause(name, id))].map(([cause, ids]) => [
      formatCode(name),
      cause ?? "Not analyzed.",
      formatRules(ids.flatMap((id) => failures[id])),
      formatCodeList(ids),
    ]),
  );
  return formatTable(["Agent", "Cause", "Rules", "Cases"], rows);
}

function renderUnfinishedCases() {
  const cases = getMeasuredEntries("certification").flatMap(([name, { notRun }]) =>
    notRun.map((id) => `${formatCode(id)} for ${formatCode(name)}`),
  );
  return cases.join(", ") || "none";
}

function renderSteering() {
  const rows = getMeasuredEntries("steering").flatMap(([name, { version, standalone, hosted }]) =>
    Object.keys(standalone).map((title) => [
      `${formatCode(name)} ${version}`,
      title,
      standalone[title],
      hosted[title],
    ]),
  );
  return formatTable(["Agent", "The steer is sent", "Standalone", "Behind Midturn"], rows);
}

/** Renders the page from the stored results. */
export function renderPage() {
  return `# Scoreboard

Every agent that Midturn has been tried with: its certification, the rules that it breaks, and what happens to a
mid-turn message with and without Midturn. The model and the tool are the [scripted provider](scripted-provider.md).
No hosted provider was called, and \`agentcore\` ran against a mock of the AWS service. This page is
[generated](#reproduce).

## Certification

Each row is a whole run of \`midturn certify --harness\`. One failed MUST rule denies every
[level](spec/README.md#certification-levels), and a failed SHOULD rule none. "Seconds" lists each of the consecutive runs that gave this result.

${renderResults()}

${renderMachines()}

## Failures

${renderFailures()}

Cases that were not run, as when an agent was still retrying at the suite's limit: ${renderUnfinishedCases()}.

## Features

${renderFeatures()}

## A mid-turn message, with and without Midturn

${renderSteering()}

"Marked" names the message's final state in Midturn. "Held" and "unconfirmed" keep it in the queue: a held message is
not in the agent's history, and an unconfirmed one may be. "Dropped silently" means that the steer was accepted, reached
no request, and was neither returned nor reported as cancelled.

The provider blocks the tool or the response until the steer has been acknowledged. When the agent is idle, one more
prompt flushes any input that it has buffered. Each cell is computed from the requests that the model received, and from
the turn in which the agent reported each response.

Behind Midturn, the client sends with \`mode: "steer"\` to \`midturn serve\`, configured as for \`midturn certify --harness\`.
Standalone, each agent is steered through its own API, and stopped with its default abort:

${Object.entries(subjects)
  .map(([name, { input }]) => `- ${formatCode(name)}: ${input}.`)
  .join("\n")}

Settings can change an outcome. Standalone, pi has its default \`steeringMode\`, and Claude has its default model. On both
sides, Codex and \`codex-acp\` have \`instant_interrupt\` off; by default it aborts the model stream for a steer.

## Reproduce

In a clone, \`npm run certify:all\` measures every agent, and rewrites this page and its data in \`test/scoreboard/results\`.
Its arguments follow \`--\`, as in \`npm run certify:all -- opencode qwen --repeat 3\`.

| Argument | Effect |
| --- | --- |
| \`NAME...\` | Measures only these agents. The other rows keep their data. |
| \`--repeat COUNT\` | Repeats each measurement. If the results differ, prints the differences, stores nothing and exits with 1. |
| \`--only certification\`, \`--only steering\` | Runs one of the two measurements. |
| \`--only page\` | Measures nothing, and rewrites the page. |
| \`--reports DIRECTORY\` | Keeps the JSON report of each certification. |
`;
}

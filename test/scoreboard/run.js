// Usage: npm run certify:all -- [NAME...] [--repeat COUNT] [--only certification|steering|page] [--reports DIRECTORY]
//
// Measures the named entries, or all, one at a time, and rewrites their results and docs/scoreboard.md. If the
// repetitions of a measurement differ, it keeps the stored result and exits with 1.
import { mkdirSync, writeFileSync } from "node:fs";
import { availableParallelism, cpus } from "node:os";
import { join } from "node:path";
import { parseArgs } from "node:util";
import { measureSteering } from "../bare/comparison.js";
import { subjects } from "../bare/subjects.js";
import { describeDifferences, runCertification, summarizeReport } from "./certification.js";
import { entries, getInstalledVersion } from "./entries.js";
import { pagePath, renderPage } from "./page.js";
import { updateResults } from "./results.js";

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    repeat: { type: "string", default: "1" },
    only: { type: "string" },
    reports: { type: "string" },
  },
});
const names = positionals.length > 0 ? positionals : Object.keys(entries);
const runCount = Number(values.repeat);

function checkUsage(isValid, message) {
  if (isValid) return;
  console.error(message);
  process.exit(2);
}

for (const name of names)
  checkUsage(
    Object.hasOwn(entries, name),
    `Unknown name "${name}". Expected one of ${Object.keys(entries).join(", ")}.`,
  );
checkUsage(
  Number.isInteger(runCount) && runCount > 0,
  `--repeat must be a positive integer, got "${values.repeat}".`,
);
checkUsage(
  [undefined, "certification", "steering", "page"].includes(values.only),
  `--only must be certification, steering or page, got "${values.only}".`,
);
if (values.reports) mkdirSync(values.reports, { recursive: true });

/** Runs `measure` `runCount` times, and stores its result as `section` if all are equal. */
async function measureSection(name, section, measure) {
  const [results, seconds] = [[], []];
  for (let runNumber = 1; runNumber <= runCount; runNumber++) {
    const startTime = performance.now();
    results.push(await measure(runNumber));
    seconds.push(Math.round((performance.now() - startTime) / 1000));
    console.log(`${name} ${section}, run ${runNumber}: ${seconds.at(-1)} s`);
  }
  const differences = new Set(results.flatMap((result) => describeDifferences(results[0], result)));
  if (differences.size > 0) throw new Error(`The runs differ:\n${[...differences].join("\n")}`);
  const runMetadata = {
    version: getInstalledVersion(name),
    date: new Date().toISOString().slice(0, 10),
    machine: `${availableParallelism()} cores of ${cpus()[0].model}`,
    seconds,
  };
  updateResults(name, { [section]: { ...runMetadata, ...results[0] } });
}

function certifyEntry(name, runNumber) {
  const reportPath = values.reports && join(values.reports, `${name}-${runNumber}.json`);
  const summary = summarizeReport(runCertification(name, reportPath));
  const { passedCount, failures, notRun, levels } = summary;
  const counts = `${passedCount} passed, ${Object.keys(failures).length} failed, ${notRun.length} not run`;
  console.log(`${name}: ${counts}; levels: ${levels.join(", ") || "none"}`);
  return summary;
}

for (const name of names) {
  const measurements = {
    certification: (runNumber) => certifyEntry(name, runNumber),
    ...(subjects[name] && { steering: () => measureSteering(name) }),
  };
  for (const [section, measure] of Object.entries(measurements)) {
    if (values.only && values.only !== section) continue;
    await measureSection(name, section, measure).catch((error) => {
      console.error(`${name} ${section}: ${error.message}`);
      process.exitCode = 1;
    });
  }
}
writeFileSync(pagePath, renderPage());

import { getExitCode } from "../known-failing.js";
import type { CaseResult, RunResult } from "../result.js";
import { type Markup, markup } from "../text/markup.js";
import { getCaseLabel, getLevelLabel, getReportTitle, getRunLabel } from "./labels.js";
import { renderFailure } from "./text.js";

interface JunitTest {
  readonly name: string;
  readonly durationMs: number;
  /** Unset for a test that passed. */
  readonly element?: "failure" | "error" | "skipped";
  readonly message?: string;
  readonly body?: string;
}

const formatSeconds = (ms: number) => (ms / 1000).toFixed(3);

function toJunitTest(result: CaseResult): JunitTest {
  const test = { name: result.id, durationMs: result.durationMs };
  if (result.outcome === "passed") return test;
  const { text, severity } = getCaseLabel(result);
  return {
    ...test,
    element: severity === "bad" ? "failure" : "skipped",
    message: `${text}: ${result.failure?.actual ?? result.reason ?? ""}`,
    body: result.failure && renderFailure(result),
  };
}

/** Creates tests for the levels and the certificate. Without them, JUnit would treat an all-skipped run as a pass. */
function createStatusTests(result: RunResult): JunitTest[] {
  const levels = result.levels.map((level): JunitTest => {
    const test = { name: `level ${level.level}`, durationMs: 0 };
    if (level.status === "certified") return test;
    return { ...test, element: "skipped", message: `${getLevelLabel(level).text}: ${level.reason ?? ""}` };
  });
  const { text } = getRunLabel(result);
  const test = { name: "certificate", durationMs: 0, message: text };
  if (result.error !== undefined)
    return [...levels, { ...test, element: "error", message: `${text}: ${result.error}` }];
  if (result.certified) return [...levels, test];
  const isAcceptable = getExitCode(result, { narrowed: result.narrowed || result.kind === "live" }) === 0;
  return [...levels, { ...test, element: isAcceptable ? "skipped" : "failure" }];
}

function renderCounts(tests: readonly JunitTest[]): Markup {
  const countTests = (element: JunitTest["element"]) =>
    tests.filter((test) => test.element === element).length;
  return markup`tests="${tests.length}" failures="${countTests("failure")}" errors="${countTests("error")}" skipped="${countTests("skipped")}"`;
}

/** Renders JUnit XML, with a test for each case, each level and the certificate. */
export function renderJunit(result: RunResult): string {
  const tests = [...result.cases.map(toJunitTest), ...createStatusTests(result)];
  const properties = [
    ["subject", result.subject],
    ...Object.entries(result.versions).map(([name, value]) => [`version.${name}`, value]),
    ...Object.entries(result.settings).map(([name, value]) => [`setting.${name}`, value]),
  ].map(([name, value]) => markup`      <property name="${name}" value="${value}"/>\n`);
  const cases = tests.map(({ name, durationMs, element, message, body }) => {
    const outcome = element && markup`<${element} message="${message}">${body}</${element}>`;
    return markup`    <testcase classname="midturn.${result.kind}" name="${name}" time="${formatSeconds(durationMs)}">${outcome}</testcase>\n`;
  });
  const attributes = markup`name="${getReportTitle(result)}" ${renderCounts(tests)} time="${formatSeconds(result.durationMs)}"`;
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites ${attributes}>
  <testsuite ${attributes} timestamp="${result.startTime}">
    <properties>
${properties}    </properties>
${cases}  </testsuite>
</testsuites>
`.source;
}

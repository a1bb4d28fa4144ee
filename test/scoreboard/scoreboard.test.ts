import { readFileSync } from "node:fs";
import { expect, test } from "vitest";
import { harnessNames } from "../../packages/cli/src/certify/choices.js";
import { findCause } from "./causes.js";
import { describeDifferences } from "./certification.js";
import { entries } from "./entries.js";
import { pagePath, renderPage } from "./page.js";
import { readResults } from "./results.js";

test("the page matches the stored results", () => {
  expect(readFileSync(pagePath, "utf8"), "Run: npm run certify:all -- --only page").toBe(renderPage());
});

test("every value of --harness has a row", () => {
  expect(new Set(Object.values(entries).map(({ harness }) => harness))).toEqual(new Set(harnessNames));
});

test.each(Object.keys(entries))("each failure of %s has a cause in causes.js", (name) => {
  const failedIds = Object.keys(readResults(name).certification?.failures ?? {});
  expect(failedIds.filter((id) => !findCause(name, id))).toEqual([]);
});

test("describeDifferences names each case whose result differs between two runs", () => {
  const first = { levels: [], failures: { "stop/hard": ["STOP-1"], "fail/retry": ["FAIL-1"] } };
  expect(describeDifferences(first, structuredClone(first))).toEqual([]);
  expect(describeDifferences(first, { levels: ["core"], failures: { "fail/retry": ["FAIL-1"] } })).toEqual([
    'levels: [], then ["core"]',
    'failures stop/hard: ["STOP-1"], then undefined',
  ]);
});

import { spawnSync } from "node:child_process";
import { mkdtempDisposableSync, readFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { isDeepStrictEqual } from "node:util";
import { entries } from "./entries.js";

const midturnPath = fileURLToPath(new URL("../../packages/cli/bin/midturn.js", import.meta.url));

/**
 * Runs the whole suite on an entry, and returns its JSON report. With `reportPath`, the report is kept there.
 *
 * @throws Error if the suite could not run.
 */
export function runCertification(name, reportPath) {
  using directory = mkdtempDisposableSync(join(tmpdir(), "midturn-scoreboard-"));
  const path = reportPath ?? join(directory.path, "report.json");
  const { harness, format } = entries[name];
  const args = [
    "certify",
    "--harness",
    harness,
    ...(format ? ["--provider-format", format] : []),
    "--json",
    path,
  ];
  const { status, stdout, stderr } = spawnSync(process.execPath, [midturnPath, ...args], {
    encoding: "utf8",
    maxBuffer: Number.POSITIVE_INFINITY,
  });
  if (status !== 0 && status !== 1)
    throw new Error(`midturn ${args.join(" ")} exited with ${status}:\n${stdout}${stderr}`);
  return JSON.parse(readFileSync(path, "utf8"));
}

/** Reduces a report to the part that every run of the same agent must reproduce. */
export function summarizeReport({ levels, features = [], capabilities, cases }) {
  const selectCases = (expected) => cases.filter(({ outcome }) => outcome === expected);
  return {
    levels: levels.filter(({ status }) => status === "certified").map(({ level }) => level),
    steering: capabilities.steering,
    receipt: capabilities.receipt,
    declaredFeatures: capabilities.features,
    verifiedFeatures: features,
    passedCount: selectCases("passed").length,
    failures: Object.fromEntries(selectCases("failed").map(({ id, failure }) => [id, failure.requirements])),
    notRun: selectCases("not_run").map(({ id }) => id),
  };
}

/** Describes each value that differs between two results, one per element. */
export function describeDifferences(first, second, path = "") {
  if (isDeepStrictEqual(first, second)) return [];
  const isRecord = (value) => value?.constructor === Object;
  if (!isRecord(first) || !isRecord(second))
    return [`${path}: ${JSON.stringify(first)}, then ${JSON.stringify(second)}`];
  return Object.keys({ ...first, ...second }).flatMap((key) =>
    describeDifferences(first[key], second[key], `${path} ${key}`.trim()),
  );
}

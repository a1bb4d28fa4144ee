import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished } from "vitest";

const root = fileURLToPath(new URL("..", import.meta.url));
const timeout = 600_000;

it("certifies the minimal host at the core level, and at no other", { timeout }, () => {
  const directory = mkdtempSync(join(tmpdir(), "midturn-minimal-host-"));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const reportPath = join(directory, "report.json");

  const hostCommand = [process.execPath, "examples/minimal-host/main.js"];
  const args = ["packages/cli/bin/midturn.js", "certify", "--json", reportPath, "--", ...hostCommand];
  const result = spawnSync(process.execPath, args, { cwd: root, encoding: "utf8", timeout });

  expect(result.status, result.stdout + result.stderr).toBe(0);
  const { levels, cases } = JSON.parse(readFileSync(reportPath, "utf8"));
  // Advisory cases affect no level, so check them separately.
  expect(cases.filter(({ failure }) => failure).map(({ id }) => id)).toEqual([]);
  expect(cases).toContainEqual(expect.objectContaining({ id: "response/truncated", outcome: "passed" }));
  expect(levels).toMatchObject([
    { level: "core", status: "certified" },
    { level: "steering", status: "not_applicable" },
    { level: "durable", status: "not_applicable" },
    { level: "full", status: "not_applicable" },
  ]);
});

import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { expect, it } from "vitest";

const scriptPath = fileURLToPath(new URL("long-session.js", import.meta.url));

it("delivers every message once in a session of 120 turns", { timeout: 300_000 }, async () => {
  const { stdout } = await promisify(execFile)(process.execPath, [scriptPath, "--turns", "120"]).catch(
    (error) => {
      throw new Error(`${error.stdout}${error.stderr}`);
    },
  );
  const report = JSON.parse(stdout);
  expect(report.violations).toEqual([]);
  for (const name of ["steers", "interrupts", "queued", "kills", "compactions"])
    expect(report[name], name).toBeGreaterThan(0);
});

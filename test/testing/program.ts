import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";

/** The default `HOME` of the current test file's child processes, so that none writes to the real one. */
export const testHome = mkdtempSync(join(tmpdir(), "midturn-home-"));
afterAll(() => rmSync(testHome, { recursive: true, force: true, maxRetries: 3 }));

/** Spawns `program` with only `PATH`, a temporary `HOME` and `env`. It is killed when the test ends. */
export function runProgram(program, args, { cwd, env = {} } = {}) {
  const child = spawn(program, args, { cwd, env: { PATH: process.env.PATH, HOME: testHome, ...env } });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"])
    child[name].setEncoding("utf8").on("data", (text) => (output[name] += text));
  const exited = once(child, "close").then(
    ([code]) => ({ code, ...output }),
    (cause) => Promise.reject(new Error(`This test requires ${program} on PATH.`, { cause })),
  );
  const kill = (signal = "SIGKILL") => {
    child.kill(signal);
    return exited;
  };
  onTestFinished(() => {
    // A grandchild process can outlive the child and keep these pipes open.
    child.stdout.destroy();
    child.stderr.destroy();
    return child.pid && kill();
  });
  return { child, output, exited, kill };
}

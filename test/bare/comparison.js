import { execFile } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

/** Measures what happens to a steer in one subject. Returns `{ standalone, hosted }`, each by scenario title. */
export async function measureSteering(name) {
  const scratchDirectory = mkdtempSync(join(tmpdir(), "midturn-bare-"));
  const script = fileURLToPath(new URL("measure-one.js", import.meta.url));
  try {
    const { stdout } = await promisify(execFile)(process.execPath, [script, name, scratchDirectory], {
      env: {},
    });
    return JSON.parse(stdout);
  } finally {
    rmSync(scratchDirectory, { recursive: true, force: true, maxRetries: 5 });
  }
}

import { chmodSync, globSync, mkdtempSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** An adjustable wall clock for the processes that are started with `env`. Their monotonic clock is unchanged. */
export function createFakeClock() {
  const [library] = globSync("/usr/lib/{,*/}faketime/libfaketimeMT.so.1");
  if (!library) throw new Error("libfaketime is not installed. On Debian: apt-get install faketime");
  const directory = mkdtempSync(join(tmpdir(), "midturn-clock-"));
  // PostgreSQL may run as another user.
  chmodSync(directory, 0o755);
  const path = join(directory, "offset");

  /** Sets the difference from the real time, in seconds. */
  function setOffset(seconds) {
    writeFileSync(`${path}.new`, `${seconds < 0 ? "" : "+"}${seconds}\n`);
    renameSync(`${path}.new`, path);
  }

  setOffset(0);
  return {
    env: {
      LD_PRELOAD: library,
      FAKETIME_TIMESTAMP_FILE: path,
      FAKETIME_NO_CACHE: "1",
      FAKETIME_DONT_FAKE_MONOTONIC: "1",
    },
    setOffset,
    close: () => rmSync(directory, { recursive: true }),
  };
}

import type { ChildProcess } from "node:child_process";
import { readdir, readFile } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";

/** The watchdog of a supervised process sends its group `SIGKILL` after 2 seconds. */
const groupExitTimeoutMs = 3_000;
const pollIntervalMs = 25;

/**
 * Resolves when every process in the group of a supervised `child` has exited. Call it after `child` has exited: its
 * descendants receive `SIGTERM` only then, and can write files until they exit.
 */
export async function waitForGroupExit({ pid }: ChildProcess): Promise<void> {
  const deadlineMs = performance.now() + groupExitTimeoutMs;
  while (pid && performance.now() < deadlineMs && (await isGroupRunning(pid)))
    await setTimeout(pollIntervalMs);
}

async function isGroupRunning(groupId: number): Promise<boolean> {
  try {
    process.kill(-groupId, 0);
  } catch {
    return false;
  }
  if (process.platform !== "linux") return true;
  // The signal also reaches zombies, which a container's init process reaps late or never.
  const pids = (await readdir("/proc").catch(() => [])).filter((name) => /^\d+$/.test(name));
  const statLines = await Promise.all(
    pids.map((pid) => readFile(`/proc/${pid}/stat`, "utf8").catch(() => "")),
  );
  return statLines.some((line) => {
    const [state, , processGroupId] = line.slice(line.lastIndexOf(")") + 2).split(" ");
    return Number(processGroupId) === groupId && state !== "Z";
  });
}

import { rm, stat } from "node:fs/promises";
import { setTimeout } from "node:timers/promises";

const pollIntervalMs = 100;

/**
 * Removes the stale lock file or directory of a killed process. Waits until the lock is `staleMs` old, and
 * does not remove it if its holder releases or refreshes it before then.
 */
export async function removeStaleLock(path: string, staleMs: number): Promise<void> {
  const modifiedMs = await getModifiedMs(path);
  if (modifiedMs === undefined) return;
  // A modification time in the future must not extend the wait.
  const deadlineMs = Math.min(modifiedMs, Date.now()) + staleMs;
  while (Date.now() < deadlineMs) {
    await setTimeout(pollIntervalMs);
    if ((await getModifiedMs(path)) !== modifiedMs) return;
  }
  await rm(path, { recursive: true, force: true });
}

async function getModifiedMs(path: string): Promise<number | undefined> {
  return (await stat(path, { throwIfNoEntry: false }))?.mtimeMs;
}

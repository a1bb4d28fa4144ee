import { existsSync, mkdirSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { createTemporaryDirectory } from "../stdio/testing/harness-host.js";
import { removeStaleLock } from "./stale-lock.js";

function createLock() {
  const path = join(createTemporaryDirectory(), "lock");
  mkdirSync(path);
  return path;
}

test("removes a lock that is not refreshed within staleMs, and accepts a missing one", async () => {
  const path = createLock();
  await removeStaleLock(path, 200);
  expect(existsSync(path)).toBe(false);
  await removeStaleLock(path, 600_000);
});

test("keeps a lock that its holder refreshes", async () => {
  const path = createLock();
  const timer = setInterval(() => utimesSync(path, new Date(), new Date()), 10);
  onTestFinished(() => clearInterval(timer));
  await removeStaleLock(path, 30_000);
  expect(existsSync(path)).toBe(true);
});

import { afterEach, beforeEach, expect, test, vi } from "vitest";
import { WaitSet } from "./wait-set.js";

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

const options = { timeoutMs: 100, onTimeout: () => "timeout" };

test("waitUntil resolves with the first truthy value, then removes its condition and timer", async () => {
  const waits = new WaitSet();
  const values = [undefined, false, "first", "second"];
  const wait = waits.waitUntil(() => values.shift(), options);
  for (let count = 0; count < 3; count++) waits.notify();
  expect(await wait).toBe("first");
  expect(values).toEqual(["second"]);
  expect(vi.getTimerCount()).toBe(0);
});

test("waitUntil rejects with the error that condition or onTimeout throws", async () => {
  const waits = new WaitSet();
  const throwError = () => {
    throw new Error("expected");
  };
  await expect(waits.waitUntil(throwError, options)).rejects.toThrow("expected");
  const wait = waits.waitUntil(() => false, { timeoutMs: 100, onTimeout: throwError });
  vi.advanceTimersByTime(100);
  await expect(wait).rejects.toThrow("expected");
});

test("resetTimeouts restarts the timeout of a pending wait", async () => {
  const waits = new WaitSet();
  const wait = waits.waitUntil(() => false, options);
  vi.advanceTimersByTime(99);
  waits.resetTimeouts();
  vi.advanceTimersByTime(99);
  expect(vi.getTimerCount()).toBe(1);
  vi.advanceTimersByTime(1);
  expect(await wait).toBe("timeout");
});

test("an infinite timeoutMs starts no timer", () => {
  void new WaitSet().waitUntil(() => false, { ...options, timeoutMs: Number.POSITIVE_INFINITY });
  expect(vi.getTimerCount()).toBe(0);
});

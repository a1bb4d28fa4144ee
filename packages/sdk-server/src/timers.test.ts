import { expect, it, onTestFinished, vi } from "vitest";
import { maxTimerMs, scheduleAt } from "./timers.js";

it("scheduleAt waits for a time beyond maxTimerMs, and can be cancelled after it has restarted its timer", () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  const [callback, cancelledCallback] = [vi.fn(), vi.fn()];
  const delayMs = 2 * maxTimerMs + 5;
  scheduleAt(Date.now() + delayMs, callback);
  const cancel = scheduleAt(Date.now() + delayMs, cancelledCallback);

  vi.advanceTimersByTime(delayMs - 1);
  expect(callback).not.toHaveBeenCalled();
  cancel();
  vi.advanceTimersByTime(1);
  expect(callback).toHaveBeenCalledOnce();
  expect(cancelledCallback).not.toHaveBeenCalled();
});

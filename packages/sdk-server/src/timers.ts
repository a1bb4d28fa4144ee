/** The maximum delay of `setTimeout`, in milliseconds: about 25 days. */
export const maxTimerMs: number = 2 ** 31 - 1;

/**
 * Calls `callback` once `Date.now()` has reached `time`, which can be further away than `maxTimerMs`. The timer does
 * not keep the process alive. Returns a function that cancels it.
 */
export function scheduleAt(time: number, callback: () => void): () => void {
  const startTimer = (): NodeJS.Timeout =>
    setTimeout(
      () => {
        if (Date.now() >= time) callback();
        else timer = startTimer();
      },
      Math.min(Math.max(0, time - Date.now()), maxTimerMs),
    ).unref();
  let timer = startTimer();
  return () => clearTimeout(timer);
}

/** Like `Promise.withResolvers`, but a rejection is never reported as unhandled. */
export function createDeferred<T = void>(): PromiseWithResolvers<T> {
  const deferred = Promise.withResolvers<T>();
  deferred.promise.catch(() => {});
  return deferred;
}

/** Calls `listener` when `signal` aborts, or immediately if it has. Returns a function that removes it. */
export function addAbortListener(signal: AbortSignal | undefined, listener: () => void): () => void {
  if (signal?.aborted) listener();
  else signal?.addEventListener("abort", listener, { once: true });
  return () => signal?.removeEventListener("abort", listener);
}

/** Settles like `promise`, or rejects with `signal.reason` if `signal` aborts first. */
export function raceWithSignal<T>(promise: Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return new Promise((resolve, reject) => {
    const removeListener = addAbortListener(signal, () => reject(signal?.reason));
    promise.then(resolve, reject).then(removeListener);
  });
}

/** Resolves after `ms` milliseconds. Clears its timer and rejects if `signal` aborts. */
export function sleep(ms: number, signal: AbortSignal | undefined): Promise<void> {
  const { promise, resolve } = createDeferred();
  const timer = setTimeout(resolve, ms);
  return raceWithSignal(promise, signal).finally(() => clearTimeout(timer));
}

/** Converts an async generator to a stream. Cancelling the stream aborts the generator's signal. */
export function createStream<Item>(
  generateItems: (signal: AbortSignal) => AsyncGenerator<Item, unknown>,
): ReadableStream<Item> {
  const abortController = new AbortController();
  const items = generateItems(abortController.signal);
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await items.next();
      if (abortController.signal.aborted) return;
      if (done) controller.close();
      else controller.enqueue(value);
    },
    async cancel() {
      abortController.abort();
      await items.return(undefined);
    },
  });
}

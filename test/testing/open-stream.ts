import { collectStream } from "../../packages/sdk-server/src/testing/test-host.js";

/** Waits for the first frame of `stream`. Returns it, and a promise of the remaining frames. */
export async function openStream(stream) {
  const frames = stream[Symbol.asyncIterator]();
  const first = (await frames.next()).value;
  const rest = collectStream({ [Symbol.asyncIterator]: () => frames });
  rest.catch(() => {});
  return { first, rest };
}

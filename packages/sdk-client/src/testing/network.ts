import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { createEnvelopeReadableStream, encodeEnvelope } from "@connectrpc/connect/protocol";
import { AgentService, SessionService } from "@midturn/protocol";
import { raceWithSignal } from "../async.js";

const methods = [...SessionService.methods, ...AgentService.methods];

/** Creates a `fetch` that records each call to the real host, and can drop, delay or rewrite it. */
export function createNetwork() {
  const calls = [];
  const faults = new Map();
  const rewrites = new Map();

  async function networkFetch(url, init) {
    const method = methods.find(({ name }) => url.endsWith(`/${name}`));
    const isStream = method.methodKind !== "unary";
    const request = fromBinary(method.input, isStream ? init.body.subarray(5) : init.body);
    const call = { name: method.name, request, headers: init.headers, signal: init.signal, disconnect() {} };
    calls.push(call);
    const forward = () => fetch(url, init);
    const response = await raceWithSignal((faults.get(method.name) ?? forward)(forward, call), init.signal);
    if (!isStream || !response.ok) return response;

    const frames = new TransformStream({
      start(output) {
        call.disconnect = () => output.error(new TypeError("terminated"));
      },
      async transform({ flags, data }, output) {
        if (flags) return output.enqueue(encodeEnvelope(flags, data));
        const frame = fromBinary(method.output, data);
        for (const rewritten of (await rewrites.get(method.name)?.(frame, call)) ?? [frame]) {
          output.enqueue(
            rewritten instanceof Uint8Array
              ? rewritten
              : encodeEnvelope(0, toBinary(method.output, rewritten)),
          );
        }
      },
    });
    return new Response(createEnvelopeReadableStream(response.body).pipeThrough(frames), response);
  }

  const getCalls = (name) => calls.filter((call) => call.name === name);
  return {
    fetch: networkFetch,
    getCalls,
    /** Returns the calls that the client has not aborted. */
    getOpenCalls: (name) => getCalls(name).filter(({ signal }) => !signal.aborted),
    /** `fault(forward, call)` returns the response to each call of a method. Undefined removes the fault. */
    intercept: (name, fault) => faults.set(name, fault),
    /** Like `intercept`, for the next call only. */
    once(name, fault) {
      faults.set(name, (...args) => {
        faults.delete(name);
        return fault(...args);
      });
    },
    /** `rewrite(frame, call)` returns the frames, or raw bytes, that replace each frame. */
    rewrite: (name, rewrite) => rewrites.set(name, rewrite),
  };
}

/** A fault that rejects before the request reaches the host. */
export const failConnection = () => Promise.reject(new TypeError("fetch failed"));
/** A fault that forwards the request to the host, and then discards the response. */
export const dropResponse = (forward) =>
  forward().then((response) => response.arrayBuffer().then(failConnection));
/** A fault whose promise never settles. */
export const neverRespond = () => new Promise(() => {});

import type {
  DescMessage,
  DescMethodServerStreaming,
  DescMethodUnary,
  MessageInitShape,
  MessageShape,
} from "@bufbuild/protobuf";
import { MethodOptions_IdempotencyLevel } from "@bufbuild/protobuf/wkt";
import { Code, ConnectError } from "@connectrpc/connect";
import { computeBackoffMs } from "@midturn/protocol";
import pLimit from "p-limit";
import { addAbortListener, raceWithSignal, sleep } from "./async.js";
import {
  getRetryAfterMs,
  isRateLimitError,
  type MidturnError,
  reclassifyAfterUnknownOutcome,
  toMidturnError,
  toUnknownOutcome,
} from "./errors.js";
import { buildHeaders, createTokenError } from "./headers.js";
import type { CallOptions, ClientOptions } from "./options.js";
import { validateRequest } from "./request-validation.js";
import { createFetchTransport, resolveBaseUrl } from "./transport.js";

/** Calls to one host, with credentials, timeouts, retries and typed errors. */
export interface Rpc {
  /** The host's base URL. Empty for a custom transport without a `url`. */
  readonly baseUrl: string;
  readonly maxDelayMs: number;
  /** Makes a unary call. Retries the same request after an unknown outcome or a rate limit. */
  call<I extends DescMessage, O extends DescMessage>(
    method: DescMethodUnary<I, O>,
    request: MessageInitShape<I>,
    options?: UnaryOptions,
  ): Promise<MessageShape<O>>;
  /** Opens a stream, without retries. It fails if no frame arrives for `idleTimeoutMs`. */
  stream<I extends DescMessage, O extends DescMessage>(
    method: DescMethodServerStreaming<I, O>,
    request: MessageInitShape<I>,
    options?: CallOptions & { idleTimeoutMs?: number },
  ): AsyncGenerator<MessageShape<O>, void>;
  /** Returns the headers that an attempt would send now. */
  getHeaders(): Promise<Headers>;
  /** Calls `listener` with the headers of every later attempt. */
  onHeaders(listener: (headers: Headers) => void): void;
  /** Runs an internal read with limited concurrency, so that a connection stays free for `StopTurn`. */
  runInBackground<T>(task: () => Promise<T>): Promise<T>;
  /** Waits for the backoff of retry `retryIndex`, or for the `Retry-After` of `error` if that is longer. */
  waitBeforeRetry(retryIndex: number, signal: AbortSignal | undefined, error: MidturnError): Promise<void>;
}

interface UnaryOptions extends CallOptions {
  /** The size of the request's or the response's content, which extends the timeout. */
  byteCount?: number;
  /** Makes a single attempt, with these headers instead of the client's. */
  headers?: Headers;
  /** Runs before each attempt, with the attempt's headers. A rejection fails the attempt. */
  precondition?(headers: Headers): Promise<void> | undefined;
  /** Called with each failure that will be retried. */
  onRetry?(error: MidturnError): void;
}

const MIN_BYTES_PER_MS = 32;
const INITIAL_DELAY_MS = 100;
const MAX_TIMER_MS = 2 ** 31 - 1;
// A browser opens six connections per host. Two carry streams, and one stays free for commands.
const MAX_BACKGROUND_READS = 3;

/** Creates the `Rpc` of a client. */
export function createRpc(options: ClientOptions): Rpc {
  const baseUrl = options.transport && options.url === undefined ? "" : resolveBaseUrl(options.url);
  const transport = options.transport ?? createFetchTransport(baseUrl, options.fetch);
  const { giveUpAfterMs = 30_000, attemptTimeoutMs = 10_000, maxDelayMs = 5_000 } = options.retry ?? {};
  const baseHeaders = new Headers(options.headers);
  const headerListeners = new Set<(headers: Headers) => void>();

  async function getHeaders(signal?: AbortSignal): Promise<Headers> {
    const attempt = startAttempt(signal);
    const createTimeoutError = () =>
      createTokenError(new Error(`no result within attemptTimeoutMs (${attemptTimeoutMs})`));
    try {
      return await attempt.withTimeout(
        attemptTimeoutMs,
        buildHeaders(baseHeaders, options.token),
        createTimeoutError,
      );
    } finally {
      attempt.detach();
    }
  }

  async function getAttemptHeaders(signal: AbortSignal): Promise<Headers> {
    const headers = await getHeaders(signal);
    for (const listener of headerListeners) listener(headers);
    return headers;
  }

  function getRetryDelayMs(retryIndex: number, error: MidturnError): number {
    const backoffMs = computeBackoffMs(retryIndex, { initialDelayMs: INITIAL_DELAY_MS, maxDelayMs });
    return Math.min(Math.max(backoffMs, getRetryAfterMs(error)), MAX_TIMER_MS);
  }

  return {
    baseUrl,
    maxDelayMs,
    async call(
      method,
      request,
      { signal, byteCount = 0, headers: fixedHeaders, precondition, onRetry } = {},
    ) {
      validateRequest(method.input, request);
      const isMutation = method.idempotency !== MethodOptions_IdempotencyLevel.NO_SIDE_EFFECTS;
      let timeoutMs = attemptTimeoutMs + byteCount / MIN_BYTES_PER_MS;
      let deadline: number | undefined;
      let hasUnknownOutcome = false;
      for (let retryIndex = 0; ; retryIndex++) {
        const attempt = startAttempt(signal);
        try {
          const headers = fixedHeaders ?? (await getAttemptHeaders(attempt.signal));
          await precondition?.(headers);
          attempt.signal.throwIfAborted();
          const response = transport.unary(method, attempt.signal, undefined, headers, request);
          return (await attempt.withTimeout(timeoutMs, response)).message;
        } catch (cause) {
          signal?.throwIfAborted();
          const error = toMidturnError(cause);
          const finalError = isMutation && hasUnknownOutcome ? reclassifyAfterUnknownOutcome(error) : error;
          const isRetryable =
            error.kind === "unknown" ? error.code !== Code.Internal : isRateLimitError(error);
          deadline ??= performance.now() + giveUpAfterMs;
          const remainingMs = deadline - performance.now();
          if (!isRetryable || fixedHeaders || remainingMs <= 0) throw finalError;
          hasUnknownOutcome ||= error.kind === "unknown";
          if (error.code === Code.DeadlineExceeded) timeoutMs *= 2;
          onRetry?.(error);
          attempt.abort();
          const delayMs = getRetryDelayMs(retryIndex, error);
          await sleep(Math.min(delayMs, remainingMs), signal);
          if (delayMs >= remainingMs || performance.now() >= deadline) throw finalError;
        } finally {
          attempt.detach();
        }
      }
    },
    async *stream(method, request, { signal, idleTimeoutMs = Infinity } = {}) {
      validateRequest(method.input, request);
      const attempt = startAttempt(signal);
      let hasReceivedFrame = false;
      async function* streamRequest() {
        yield request;
      }
      async function* readFrames(headers: Headers) {
        yield* (await transport.stream(method, attempt.signal, undefined, headers, streamRequest())).message;
      }
      try {
        const frames = readFrames(await getAttemptHeaders(attempt.signal));
        for (;;) {
          const frame = await attempt.withTimeout(idleTimeoutMs, frames.next());
          if (frame.done) return;
          hasReceivedFrame = true;
          yield frame.value;
        }
      } catch (cause) {
        signal?.throwIfAborted();
        const error = toMidturnError(cause);
        // The credentials expired while the stream was open, so a new attempt may succeed with new ones.
        throw hasReceivedFrame && error.code === Code.Unauthenticated ? toUnknownOutcome(error) : error;
      } finally {
        attempt.abort();
        attempt.detach();
      }
    },
    getHeaders,
    onHeaders: (listener) => void headerListeners.add(listener),
    runInBackground: pLimit(MAX_BACKGROUND_READS),
    waitBeforeRetry: (retryIndex, signal, error) => sleep(getRetryDelayMs(retryIndex, error), signal),
  };
}

/** Creates the abort signal of one attempt, linked to `callerSignal` until `detach` is called. */
function startAttempt(callerSignal: AbortSignal | undefined) {
  callerSignal?.throwIfAborted();
  const controller = new AbortController();
  const abort = () => controller.abort();
  return {
    signal: controller.signal,
    abort,
    detach: addAbortListener(callerSignal, abort),
    /** Aborts the attempt and rejects after `timeoutMs`, even if `promise` ignores the signal. */
    withTimeout<T>(
      timeoutMs: number,
      promise: Promise<T>,
      createError: () => Error = () =>
        new ConnectError(`timed out after ${Math.round(timeoutMs)} ms`, Code.DeadlineExceeded),
    ): Promise<T> {
      const timer =
        timeoutMs <= MAX_TIMER_MS ? setTimeout(() => controller.abort(createError()), timeoutMs) : undefined;
      return raceWithSignal(promise, controller.signal).finally(() => clearTimeout(timer));
    },
  };
}

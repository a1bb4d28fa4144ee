import { HarnessError, type Report, type TokenUsage } from "../harness.js";
import { maxTimerMs } from "../timers.js";
import { HttpObserver } from "./http-observer.js";
import { type OutputPart, readEventSources } from "./output-part.js";
import { wasRejectedByProvider } from "./provider-errors.js";
import { normalizeUsage, readEventUsage } from "./usage.js";

/** The retry and timeout options of model requests. */
export interface RequestOptions {
  /** Maximum number of consecutive retries after a retryable error. @defaultValue 3 */
  readonly maxRetries?: number | undefined;
  /**
   * Maximum time between two chunks of a response's output, in milliseconds. Keep-alives are not output. After a
   * timeout, the request is retried. @defaultValue 300000
   */
  readonly idleTimeoutMs?: number | undefined;
  /**
   * Maximum time from the start of a request to its first output, in milliseconds.
   * @defaultValue 900000, or `idleTimeoutMs` if that is greater
   */
  readonly firstTokenTimeoutMs?: number | undefined;
}

/** `RequestOptions` with the defaults applied. */
export type RequestPolicy = Readonly<Record<keyof RequestOptions, number>>;

/** Applies the defaults. @throws RangeError if a value is out of range. */
export function resolveRequestPolicy(options: RequestOptions): RequestPolicy {
  const { maxRetries = 3, idleTimeoutMs = 300_000 } = options;
  const { firstTokenTimeoutMs = Math.max(900_000, idleTimeoutMs) } = options;
  if (!(maxRetries >= 0)) throw new RangeError(`maxRetries must be 0 or greater, but is ${maxRetries}.`);
  for (const [name, value] of Object.entries({ idleTimeoutMs, firstTokenTimeoutMs })) {
    if (!(value > 0 && value <= maxTimerMs))
      throw new RangeError(`${name} must be between 1 and ${maxTimerMs}, but is ${value}.`);
  }
  return { maxRetries, idleTimeoutMs, firstTokenTimeoutMs };
}

/** The state of one model request, from its start until `close`. */
export class ModelRequest {
  /** Aborts on `cutSignal` or on a timeout. */
  readonly signal: AbortSignal;
  readonly http: HttpObserver = new HttpObserver();
  /** A failure that the engine detected. A framework may wrap or stringify the thrown error. */
  engineError: HarnessError | undefined;
  /** If set, output is buffered here and receipts are deferred until the usage shows an untruncated prompt. */
  bufferedOutput: Report[] | undefined;
  /** The sources in the provider's raw events. */
  readonly eventSources: OutputPart[] = [];
  /** Whether the model has started to produce output. */
  isAccepted = false;
  text = "";
  readonly #timeoutController = new AbortController();
  readonly #sourceUrls = new Set<string>();
  #eventUsage: TokenUsage | undefined;
  #timer: NodeJS.Timeout;

  /** @param cutSignal - Aborts on a steer or a stop. */
  constructor(
    readonly cutSignal: AbortSignal,
    private readonly policy: RequestPolicy,
  ) {
    this.signal = AbortSignal.any([cutSignal, this.#timeoutController.signal]);
    this.#timer = this.#startTimer("firstTokenTimeoutMs");
  }

  /** Restarts the idle timeout. */
  recordOutput(): void {
    clearTimeout(this.#timer);
    this.#timer = this.#startTimer("idleTimeoutMs");
  }

  /** See `StepEngine.observeEvent`. */
  observeEvent(event: unknown): void {
    this.#eventUsage = { ...this.#eventUsage, ...readEventUsage(event) };
    this.eventSources.push(...readEventSources(event));
  }

  /** Returns the usage to store: the driver's `usage`, merged with the usage in raw events. */
  resolveUsage(usage: TokenUsage | undefined): TokenUsage | undefined {
    return normalizeUsage(usage, this.#eventUsage);
  }

  /** Records `part`, and returns false if it is a source whose URL the response has already cited. */
  addPart(part: OutputPart): boolean {
    if (part.type !== "source" || !part.url) return true;
    const isNew = !this.#sourceUrls.has(part.url);
    this.#sourceUrls.add(part.url);
    return isNew;
  }

  /** Stops the timeout. */
  close(): void {
    clearTimeout(this.#timer);
  }

  /** Returns the request's failure, given the error that the driver caught. */
  toFailure(cause: unknown): HarnessError {
    return this.engineError ?? this.#timeoutController.signal.reason ?? this.http.toProviderError(cause);
  }

  /** Returns whether the provider rejected the request before a model can have read it. */
  wasRejected(failure: HarnessError | undefined): boolean {
    // An outage that is reported inside a 200 stream can have begun after the model read the request.
    const failedInStream = this.http.statusCode === 200 && failure?.code === "provider_unavailable";
    return (
      !this.isAccepted && !this.bufferedOutput?.length && !failedInStream && wasRejectedByProvider(failure)
    );
  }

  #startTimer(option: "idleTimeoutMs" | "firstTokenTimeoutMs"): NodeJS.Timeout {
    return setTimeout(() => {
      const message = `The provider sent no output for ${this.policy[option]} ms (${option}).`;
      this.#timeoutController.abort(new HarnessError("provider_unavailable", message));
    }, this.policy[option]).unref();
  }
}

import { type ContextKey, createContextKey } from "@connectrpc/connect";
import type { CallTrace } from "../telemetry/call-trace.js";
import type { HostRequest } from "./auth.js";
import type { SenderQuota } from "./quotas.js";

/** Bytes of each call that are exempt from the transit limit, so that a sender's uploads cannot block a stop. */
const exemptBytes = 16 * 1024;

/** A request body, as the web server provides it. */
export interface RequestBody {
  readonly chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>;
  /** The `Content-Length`, or 0 if it is unknown. */
  readonly length: number;
  /** The `Content-Encoding`, if any. */
  readonly encoding: string | null;
}

/** The state of one call, from the first request byte to the last response byte. Connect reads it as the body. */
export class RequestContext implements AsyncIterable<Uint8Array> {
  /** Set once the body has been read and validated. */
  validatedBody: Uint8Array | undefined;
  trace: CallTrace | undefined;
  /** Whether the body timed out, in which case the rest of it must not be awaited. */
  isTimedOut = false;
  #quota: SenderQuota | undefined;
  #transitBytes = 0;
  #isEnded = false;

  constructor(
    readonly request: HostRequest,
    readonly body: RequestBody,
  ) {}

  async *[Symbol.asyncIterator](): AsyncIterator<Uint8Array> {
    const bytes = this.validatedBody;
    this.validatedBody = undefined;
    if (bytes) yield bytes;
  }

  /** Counts this call against the sender's quota until `end` is called. */
  attachQuota(quota: SenderQuota): void {
    if (this.#isEnded) return;
    this.#quota = quota;
    quota.inFlightCount++;
  }

  /** Adds to the call's bytes in transit. Throws `rate_limited` over `maxTransitBytesPerSender`. */
  reserveBytes(bytes: number): void {
    const addedBytes = getCountedBytes(this.#transitBytes + bytes) - getCountedBytes(this.#transitBytes);
    if (addedBytes > 0) this.#quota?.reserveBytes(addedBytes);
    this.#transitBytes += bytes;
  }

  /** Releases the call's reserved bytes, and decrements the quota's `inFlightCount`. */
  end(): void {
    if (this.#quota) this.#quota.inFlightCount--;
    this.#quota?.releaseBytes(getCountedBytes(this.#transitBytes));
    this.#quota = undefined;
    this.#isEnded = true;
  }
}

/** The Connect context key of a call's state. */
export const requestContextKey: ContextKey<RequestContext> = createContextKey(undefined as never);

function getCountedBytes(bytes: number): number {
  return Math.max(0, bytes - exemptBytes);
}

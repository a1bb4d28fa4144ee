import { setTimeout } from "node:timers/promises";
import { type CallOptions, type Client, Code, ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { computeBackoffMs } from "@midturn/protocol";
import { WorkerService } from "@midturn/protocol/worker";

/** A client of a host's `WorkerService`. */
export type WorkerClient = Client<typeof WorkerService>;

const backoffOptions = { initialDelayMs: 50, maxDelayMs: 1000 };

/** Creates a client for the `WorkerService` at `baseUrl`. */
export function createWorkerClient(baseUrl: string): WorkerClient {
  return createClient(
    WorkerService,
    createConnectTransport({ baseUrl, httpVersion: "1.1", acceptCompression: [] }),
  );
}

/** The credentials and limits of a call and its retries. */
export interface RetryOptions {
  readonly token: string;
  /** Aborts the call and its retries. */
  readonly signal: AbortSignal;
  /** The timeout of one attempt, in milliseconds. */
  readonly timeoutMs: number;
}

/** Retries `call` with exponential backoff until it succeeds or fails with a non-retryable code. */
export async function callWithRetry<Result>(
  { token, signal, timeoutMs }: RetryOptions,
  call: (options: CallOptions) => Promise<Result>,
): Promise<Result> {
  for (let retryIndex = 0; ; retryIndex++) {
    try {
      return await call({ headers: { authorization: `Bearer ${token}` }, signal, timeoutMs });
    } catch (error) {
      if (signal.aborted || !retryableCodes.has(ConnectError.from(error).code)) throw error;
      await setTimeout(computeBackoffMs(retryIndex, backoffOptions), undefined, { signal });
    }
  }
}

const retryableCodes = new Set([
  Code.Unavailable,
  Code.DeadlineExceeded,
  Code.Aborted,
  Code.Canceled,
  Code.Unknown,
]);

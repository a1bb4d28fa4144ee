import { RefusalError } from "../refusal.js";

/**
 * A store failure with a known cause, which a retry on this host cannot fix. The reason is `data_corrupt`
 * for unreadable data, and `unavailable` for a store that is closed or whose files were replaced. Clients receive
 * `message`, so paths and other details for the log belong in `cause`.
 */
export class StoreError extends RefusalError {
  override readonly name = "StoreError";

  constructor(reason: "unavailable" | "data_corrupt", message: string, cause?: unknown) {
    super(reason, message, {}, { cause });
  }
}

/** Whether `error` reports stored data that cannot be read. */
export function isCorruptionError(error: unknown): error is StoreError {
  return error instanceof StoreError && error.reason === "data_corrupt";
}

import type { Limits } from "@midturn/protocol";

/** A host's limits. Those that clients need are advertised and documented in `Capabilities.limits`. */
export interface HostLimits extends Readonly<Omit<Limits, "$typeName" | "$unknown">> {
  /** Maximum number of concurrent turns on this host, for all senders. @defaultValue 10000 */
  readonly maxTurns: number;
  /**
   * Approximate maximum of a harness's output in one step, and of its uncommitted output, in characters.
   *
   * @defaultValue 33554432
   */
  readonly maxStepCharacters: number;
  /** Maximum total size of one sender's in-flight requests and responses, in bytes. @defaultValue 256 MiB */
  readonly maxTransitBytesPerSender: number;
  /** Timeout for each 64 KiB of a request body, in milliseconds. @defaultValue 30000 */
  readonly bodyTimeoutMs: number;
}

const MiB = 1024 * 1024;

/** The default value of each limit. */
export const defaultLimits: HostLimits = {
  maxTextBytes: MiB,
  maxFileBytes: 20 * MiB,
  maxParts: 64,
  maxQueueDepth: 1000,
  maxMetadataBytes: 16 * 1024,
  maxSessionsPerStream: 1000,
  maxQueueBytes: 32 * MiB,
  maxStreamsPerSender: 2000,
  maxCallsPerSecond: 2000,
  maxTurnsPerSender: 2000,
  maxImportEntries: 10_000,
  maxImportBytes: 20 * MiB,
  maxTurns: 10_000,
  maxStepCharacters: 32 * MiB,
  maxTransitBytesPerSender: 256 * MiB,
  bodyTimeoutMs: 30_000,
};

/** Applies the defaults. Limits that must fit whole messages scale with the message size limits. */
export function resolveLimits(overrides: Partial<HostLimits>): HostLimits {
  const limits = { ...defaultLimits, ...overrides };
  const scaleLimit = (limitName: keyof HostLimits, requiredBytes: number) =>
    overrides[limitName] ?? Math.min(2 ** 32 - 1, Math.max(defaultLimits[limitName], requiredBytes));
  return {
    ...limits,
    maxQueueBytes: scaleLimit("maxQueueBytes", 4 * (limits.maxTextBytes + limits.maxMetadataBytes)),
    maxTransitBytesPerSender: scaleLimit(
      "maxTransitBytesPerSender",
      Math.max(4 * getMaxRequestBytes(limits, "message"), 2 * getMaxRequestBytes(limits, "history")),
    ),
  };
}

/** The kind of content that a method's requests can contain. */
export type PayloadKind = "none" | "answer" | "message" | "history";

/**
 * Returns the maximum request size. JSON escaping can expand control characters sixfold and other text threefold,
 * and base64 adds a third to files.
 */
export function getMaxRequestBytes(limits: HostLimits, payload: PayloadKind): number {
  const envelopeBytes = MiB + 512 * limits.maxSessionsPerStream + 6 * limits.maxMetadataBytes;
  const payloadBytes: Record<PayloadKind, number> = {
    none: 0,
    answer: 6 * limits.maxTextBytes,
    message: 6 * limits.maxTextBytes + Math.ceil((4 * limits.maxFileBytes) / 3),
    history: 3 * limits.maxImportBytes + 512 * limits.maxImportEntries,
  };
  return envelopeBytes + payloadBytes[payload];
}

/** Returns an upper bound on the value count of a valid request. A decoded value is far larger than its encoding. */
export function getMaxRequestValues(limits: HostLimits, payload: PayloadKind): number {
  const historyValueCount = payload === "history" ? 48 * limits.maxImportEntries : 0;
  return (
    1024 + limits.maxMetadataBytes + 8 * limits.maxParts + 4 * limits.maxSessionsPerStream + historyValueCount
  );
}

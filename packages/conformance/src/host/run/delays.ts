import { CaseTimeoutError } from "../../assertion-error.js";
import type { TestHost } from "../kit/host.js";
import type { TestSession } from "../kit/session.js";
import type { CertifyHostOptions } from "../options.js";

/** A period in which a turn makes no progress for a reason that the specification allows. */
export interface Delay {
  /** `starting`: no model request has arrived yet. `retrying`: the latest model request failed. */
  readonly kind: "starting" | "retrying";
  readonly elapsedMs: number;
}

/** The timeouts that replace `timeoutMs` during a delay. */
export type DelayTimeouts = Pick<CertifyHostOptions, "startTimeoutMs" | "retryTimeoutMs">;

/** The default of `startTimeoutMs`. */
export const defaultStartTimeoutMs = 60_000;

/** The duration after which a delay is reported to `onNotice`. */
export const delayNoticeMs = 10_000;

/** A delay exceeded its own timeout. The suite cannot distinguish a slow agent from one that hangs. */
export class DelayTimeoutError extends CaseTimeoutError {
  /** The cause and the suggested fix, reported as the case's `reason`. */
  readonly reason: string;

  constructor(expected: string, { kind }: Delay, timeoutMs: number) {
    super(expected, `a turn that was still ${kind} after ${timeoutMs} ms`);
    this.reason =
      kind === "starting"
        ? `The agent was still starting: a turn sent no model request in ${timeoutMs} ms. If it is only slow, raise --start-timeout or lower --concurrency.`
        : `The agent was still retrying ${timeoutMs} ms after a model error, or its turn never ends. Limit its retries, or raise --retry-timeout.`;
  }
}

/** Returns the current delay of any session of the case. */
export function findDelay(host: TestHost): Delay | undefined {
  if (!host.fixture.provider) return undefined;
  const lastCrashTime = host.scope.crashTimes.at(-1) ?? 0;
  return host.trackedSessions.map((session) => getSessionDelay(session, lastCrashTime)).find(Boolean);
}

/** Makes the case's waits continue past `timeoutMs` during a delay, until the delay's own timeout. */
export function extendTimeoutsDuringDelays(
  host: TestHost,
  { startTimeoutMs = defaultStartTimeoutMs, retryTimeoutMs = 120_000 }: DelayTimeouts,
): void {
  host.scope.shouldExtendWait = (expected) => {
    const delay = findDelay(host);
    const timeoutMs = delay?.kind === "starting" ? startTimeoutMs : retryTimeoutMs;
    if (!delay || timeoutMs === 0) return false;
    if (delay.elapsedMs >= timeoutMs) throw new DelayTimeoutError(expected, delay, timeoutMs);
    return true;
  };
}

function getSessionDelay({ log, model }: TestSession, lastCrashTime: number): Delay | undefined {
  const { turn } = log.state;
  if (!turn || turn.stopping || !log.isSubscribed) return undefined;
  const turnStartTime = log.entries.findLast(({ event }) => event.event.case === "turnStarted")?.receivedAt;
  if (turnStartTime === undefined || turnStartTime < lastCrashTime) return undefined;
  const requests = model.exchanges.map(({ request }) => request);
  if (requests.every(({ arrivedAt }) => arrivedAt < lastCrashTime))
    return { kind: "starting", elapsedMs: performance.now() - turnStartTime };

  const lastSuccessIndex = requests.findLastIndex(({ state }) => state !== "failed" && state !== "broken");
  const firstFailureTime = requests
    .slice(lastSuccessIndex + 1)
    .find(({ endedAt = 0 }) => endedAt > turnStartTime)?.endedAt;
  return firstFailureTime ? { kind: "retrying", elapsedMs: performance.now() - firstFailureTime } : undefined;
}

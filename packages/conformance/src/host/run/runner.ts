import pLimit from "p-limit";
import { CaseAssertionError } from "../../assertion-error.js";
import { FailurePolicy, isAdvisory } from "../../failure-policy.js";
import type { CaseResult } from "../../result.js";
import type { HostCase } from "../define-case.js";
import { CaseScope } from "../kit/case-scope.js";
import { getIds } from "../kit/expect.js";
import { type HostFixture, TestHost } from "../kit/host.js";
import type { CertifyHostOptions } from "../options.js";
import type { CrashBarrier } from "./crash-barrier.js";
import { type Delay, delayNoticeMs, extendTimeoutsDuringDelays, findDelay } from "./delays.js";
import type { HostController } from "./host-controller.js";
import { redactResult } from "./outcomes.js";
import { fetchCapabilities } from "./probe.js";
import { buildRerunCommand } from "./rerun.js";
import { type Attempt, runCase } from "./run-case.js";
import { readTraffic } from "./traffic.js";

/** The run stops starting cases after this many timeouts. */
const maxTimeouts = 24;
const maxShrinkAttempts = 150;
const maxShrinkTimeouts = 6;
const delayPollIntervalMs = 500;

/** One instance of the host under test. */
export interface HostInstance {
  readonly fixture: HostFixture;
  readonly barrier: CrashBarrier;
  readonly controller: HostController;
}

type DelayListener = (delay: Delay) => void;

/** Runs cases against a host, and collects their results. */
export class Runner {
  readonly results: Map<HostCase, CaseResult> = new Map();
  /** The fatal error that aborted the run, if any. */
  error: string | undefined;
  readonly policy: FailurePolicy;
  readonly #options: CertifyHostOptions;
  readonly #timeoutMs: number;
  readonly #scopes = new Set<CaseScope>();
  #healthCheck: Promise<void> | undefined;

  constructor(options: CertifyHostOptions, timeoutMs: number) {
    this.policy = new FailurePolicy(options, maxTimeouts);
    this.#options = options;
    this.#timeoutMs = timeoutMs;
  }

  /** Aborts the run with `error`, and fails the running cases. */
  abort(error: string): void {
    this.error ??= error;
    this.policy.halt("The run was aborted.");
    for (const scope of this.#scopes)
      scope.fail(new CaseAssertionError("the host to keep running and responding", error));
  }

  /**
   * Records the result of `hostCase`, with credentials redacted. The rerun command reproduces `reproducer`,
   * which may be a shrunk variant.
   */
  record(hostCase: HostCase, { failure, ...attempt }: Attempt, reproducer: HostCase = hostCase): void {
    const { id, covers } = hostCase;
    const rerunArguments = reproducer.rerunArguments ?? ["--select", id];
    const result = redactResult(
      {
        id,
        requirements: covers,
        ...attempt,
        ...(isAdvisory(hostCase) && { advisory: true }),
        ...(failure && { failure: { ...failure, rerun: buildRerunCommand(this.#options, rerunArguments) } }),
      },
      this.#options,
    );
    this.results.set(hostCase, result);
    this.#options.onCase?.(result);
    this.policy.recordResult(result);
  }

  /** Runs three phases in order: concurrent cases, concurrent cases that restart the host, and exclusive cases. */
  async run(cases: readonly HostCase[], instance: HostInstance): Promise<void> {
    const { concurrency = 16 } = this.#options;
    const concurrentCases = cases
      .filter(({ exclusive }) => !exclusive)
      .sort((a, b) => Number(!a.slow) - Number(!b.slow));
    const needsRestarts = ({ needs }: HostCase) => needs.includes("restarts");
    const runWithBarrier = (phaseCases: readonly HostCase[], limit: number) =>
      instance.barrier.runConcurrently(phaseCases, limit, (hostCase) =>
        this.#runAndRecord(hostCase, instance),
      );

    const executions: Promise<void>[] = [];
    await pLimit(concurrency).map(
      concurrentCases.filter((hostCase) => !needsRestarts(hostCase)),
      (hostCase) => {
        // An agent that waits to retry uses no CPU, so its case releases its slot.
        const backoff = Promise.withResolvers<void>();
        const execution = this.#runAndRecord(hostCase, instance, ({ kind, elapsedMs }) => {
          if (kind === "retrying" && elapsedMs >= delayPollIntervalMs) backoff.resolve();
        });
        executions.push(execution);
        return Promise.race([execution, backoff.promise]);
      },
    );
    await Promise.all(executions);
    await runWithBarrier(concurrentCases.filter(needsRestarts), concurrency);
    await runWithBarrier(
      cases.filter(({ exclusive }) => exclusive),
      1,
    );
  }

  /** Runs `action` with a new `TestHost` whose timeouts extend during delays. Reports long delays under `label`. */
  async withTestHost<Result>(
    label: string,
    fixture: HostFixture,
    action: (host: TestHost) => Promise<Result>,
    onDelay?: DelayListener,
  ): Promise<Result> {
    const host = new TestHost(new CaseScope(this.#timeoutMs), fixture);
    extendTimeoutsDuringDelays(host, this.#options);
    const reportedKinds = new Set<Delay["kind"]>();
    const timer = setInterval(() => {
      const delay = findDelay(host);
      if (!delay) return;
      onDelay?.(delay);
      if (delay.elapsedMs < delayNoticeMs || reportedKinds.has(delay.kind)) return;
      reportedKinds.add(delay.kind);
      this.#options.onNotice?.(`${label}: the agent is still ${delay.kind}.`);
    }, delayPollIntervalMs);
    this.#scopes.add(host.scope);
    try {
      return await action(host);
    } finally {
      clearInterval(timer);
      this.#scopes.delete(host.scope);
    }
  }

  async #runAndRecord(hostCase: HostCase, instance: HostInstance, onDelay?: DelayListener): Promise<void> {
    if (this.policy.haltReason) return;
    const attempt = await this.#runAttempt(hostCase, instance, onDelay);
    if (attempt.timedOut) this.policy.recordTimeout();
    const smallestFailure = attempt.failure
      ? await this.#shrink(hostCase, attempt, instance)
      : { hostCase, attempt };
    this.record(hostCase, smallestFailure.attempt, smallestFailure.hostCase);
  }

  async #runAttempt(hostCase: HostCase, instance: HostInstance, onDelay?: DelayListener): Promise<Attempt> {
    const { fixture, controller } = instance;
    const runWithTraffic = async (host: TestHost): Promise<Attempt> => {
      const startTime = Date.now();
      const attempt = await runCase(hostCase, host);
      const path = controller.getTrafficPath();
      if (!path || !(attempt.failure || attempt.timedOut)) return attempt;
      const traffic = await readTraffic(path, getIds(host.trackedSessions), startTime);
      return { ...attempt, timeline: [...traffic, ...attempt.timeline].sort((a, b) => a.atMs - b.atMs) };
    };
    const attempt = await this.withTestHost(hostCase.id, fixture, runWithTraffic, onDelay);
    if (!attempt.failure && !attempt.timedOut) return attempt;
    await this.#checkHealth(fixture);
    if (!attempt.failure || !this.error || attempt.failure.actual === this.error) return attempt;
    return {
      ...attempt,
      failure: { ...attempt.failure, actual: `${attempt.failure.actual}\n${this.error}` },
    };
  }

  async #shrink(failedCase: HostCase, firstAttempt: Attempt, instance: HostInstance) {
    let smallestFailure = { hostCase: failedCase, attempt: firstAttempt };
    let candidates = failedCase.listShrinkCandidates?.() ?? [];
    for (
      let attemptCount = 0, timeoutCount = 0;
      attemptCount < maxShrinkAttempts && timeoutCount < maxShrinkTimeouts && !this.policy.haltReason;
      attemptCount++
    ) {
      const hostCase = candidates.shift();
      if (!hostCase) break;
      const attempt = await this.#runAttempt(hostCase, instance);
      if (attempt.timedOut) timeoutCount++;
      if (`${attempt.failure?.requirements}` !== `${firstAttempt.failure?.requirements}`) continue;
      smallestFailure = { hostCase, attempt };
      candidates = hostCase.listShrinkCandidates?.() ?? [];
    }
    return smallestFailure;
  }

  // Abort if the host has exited or hangs. Otherwise every remaining case would fail after its own timeout.
  #checkHealth(fixture: HostFixture): Promise<void> | undefined {
    if (this.error) return undefined;
    this.#healthCheck ??= fetchCapabilities(fixture, this.#timeoutMs).then(
      () => {
        this.#healthCheck = undefined;
      },
      async (error) => {
        // Wait for the process's exit status, which is a better diagnostic than a connection error.
        if (fixture.target.command) await new Promise((resolve) => setTimeout(resolve, 300));
        this.abort(`The host stopped answering. ${error.message}`);
      },
    );
    return this.#healthCheck;
  }
}

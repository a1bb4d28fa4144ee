import { readFileSync } from "node:fs";
import pLimit from "p-limit";
import { CaseAssertionError } from "../assertion-error.js";
import { FailurePolicy, isAdvisory } from "../failure-policy.js";
import { applyKnownFailing, isUnexpectedFailure } from "../known-failing.js";
import type { CaseResult, LevelResult, RunResult } from "../result.js";
import { createSelection, findUnmatchedGlobs } from "../selection.js";
import { quoteShellArguments, redactCredentials } from "../text/index.js";
import type { ClientCase } from "./cases/define-case.js";
import { clientCases } from "./cases/index.js";
import type { AdapterInfo } from "./context/adapter-protocol.js";
import { ClientTestContext, type ClientTestContextOptions } from "./context/test-context.js";

/** Options of `certifyClient`. */
export interface CertifyClientOptions {
  /** The adapter's executable and arguments. It runs without a shell, in several concurrent processes. */
  readonly command: readonly string[];
  /** Globs of the case ids to run. @defaultValue all cases */
  readonly select?: readonly string[] | undefined;
  /** Ids or globs of cases that are expected to fail. @defaultValue `[]` */
  readonly knownFailing?: readonly string[] | undefined;
  /** Whether to start no more cases after an unexpected failure. @defaultValue false */
  readonly failFast?: boolean | undefined;
  /** Timeout for each expected client action, in milliseconds. @defaultValue 15000 */
  readonly timeoutMs?: number | undefined;
  /** Timeout for the adapter's `ready` line, in milliseconds. @defaultValue 60000 */
  readonly startTimeoutMs?: number | undefined;
  /** Maximum number of concurrent cases. @defaultValue 6 */
  readonly concurrency?: number | undefined;
  /** Called with the total number of cases, before the first one runs. */
  readonly onStart?: ((caseCount: number) => void) | undefined;
  /** Called with each case's result when the case ends. */
  readonly onCase?: ((result: CaseResult) => void) | undefined;
}

/** The static metadata of a case. */
export type ListedCase = Pick<CaseResult, "id" | "requirements" | "advisory">;

/** After this many cases time out, the remaining cases are reported as `not_run`. */
const maxTimeouts = 12;

function toListedCase({ id, covers }: ClientCase): ListedCase {
  return { id, requirements: covers, ...(isAdvisory({ covers }) && { advisory: true }) };
}

/**
 * Lists the client cases that match the `select` globs, sorted by id. An empty `select` matches all cases.
 *
 * @throws Error if a glob matches no case.
 */
export function listClientCases(select: readonly string[] = []): ListedCase[] {
  const [unmatchedGlob] = findUnmatchedGlobs(
    select,
    clientCases.map(({ id }) => id),
  );
  if (unmatchedGlob !== undefined) throw new Error(`No case matches ${JSON.stringify(unmatchedGlob)}.`);
  const isSelected = createSelection(select);
  return clientCases
    .filter(({ id }) => isSelected(id))
    .map(toListedCase)
    .sort(compareById);
}

const compareById = (a: ListedCase, b: ListedCase) => (a.id < b.id ? -1 : 1);

/**
 * Runs the client suite against an adapter, and kills every process that it started. Case failures and startup
 * errors are reported in the result.
 *
 * @example
 * const result = await certifyClient({ command: ["node", "adapter.js"] });
 * process.exitCode = result.certified ? 0 : 1;
 */
export async function certifyClient(options: CertifyClientOptions): Promise<RunResult> {
  const { command, select = [], knownFailing = [], timeoutMs = 15_000, startTimeoutMs = 60_000 } = options;
  const startTime = new Date();
  const contextOptions: ClientTestContextOptions = { command, timeoutMs, startTimeoutMs, idleAdapters: [] };
  const subject = quoteShellArguments(redactCredentials(command));
  const timeoutArgs = options.timeoutMs ? ["--timeout", `${timeoutMs}`] : [];
  const formatRerunCommand = (id: string) =>
    `${quoteShellArguments(["midturn", "certify-client", "--select", id, ...timeoutArgs])} -- ${subject}`;
  const results: CaseResult[] = [];
  const contentTypes = new Set<string>();
  let adapterInfo: AdapterInfo | undefined;
  let error: string | undefined;
  const policy = new FailurePolicy(options, maxTimeouts);
  const isSelected = createSelection(select);

  options.onStart?.(clientCases.length);
  try {
    listClientCases(select);
    adapterInfo = await probeAdapter(contextOptions);
  } catch (cause) {
    error =
      cause instanceof CaseAssertionError
        ? `${cause.actual}\nExpected: ${cause.expected}`
        : (cause as Error).message;
    policy.halt("The run could not start.");
  }

  async function runCase(clientCase: ClientCase): Promise<Omit<CaseResult, keyof ListedCase>> {
    const { id, covers, needs, feature, retrySettings, run } = clientCase;
    const createSkippedResult = (outcome: CaseResult["outcome"], reason: string) => ({
      outcome,
      reason,
      durationMs: 0,
      timeline: [],
    });
    const missingCommand = adapterInfo && needs.find((name) => !adapterInfo?.commands.includes(name));
    if (missingCommand)
      return createSkippedResult("not_applicable", `The adapter has no ${missingCommand} command.`);
    if (feature && adapterInfo && !adapterInfo.features.includes(feature))
      return createSkippedResult("not_applicable", `The adapter does not list the feature ${feature}.`);
    if (!error && !isSelected(id)) return createSkippedResult("not_run", "It was not selected.");
    if (policy.haltReason) return createSkippedResult("not_run", policy.haltReason);

    const context = new ClientTestContext({ ...contextOptions, retrySettings });
    const { trace } = context;
    await context.runCase(run).catch((cause) => trace.fail(cause));
    const { failure, timeline } = trace;
    const execution = { durationMs: trace.getElapsedMs(), timeline };
    await context.close();
    for (const type of context.host.contentTypes) contentTypes.add(type);
    if (!failure) return { outcome: "passed", ...execution };
    if (!(failure instanceof CaseAssertionError)) {
      error ??= `The suite failed in ${id}: ${failure}`;
      policy.halt("The run was aborted.");
      return { outcome: "not_run", reason: "The run was aborted.", ...execution };
    }
    if (trace.timedOut) policy.recordTimeout();
    const { requirements = covers, expected, actual } = failure;
    return {
      outcome: "failed",
      ...execution,
      failure: { requirements, expected, actual, rerun: formatRerunCommand(id) },
    };
  }

  await pLimit(options.concurrency ?? 6).map(clientCases, async (clientCase) => {
    const result = {
      ...toListedCase(clientCase),
      ...(await runCase(clientCase)),
      ...(!isSelected(clientCase.id) && { unselected: true }),
    };
    policy.recordResult(result);
    results.push(result);
    options.onCase?.(result);
  });
  await Promise.all(contextOptions.idleAdapters.map((adapter) => adapter.kill()));

  const level = computeLevelResult(results.sort(compareById), error);
  const cases = applyKnownFailing(results, error ? [] : knownFailing, formatRerunCommand);
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  return {
    kind: "client",
    subject,
    versions: {
      suite: version,
      protocol: "midturn.v1",
      node: process.versions.node,
      ...(adapterInfo && { client: `${adapterInfo.name} ${adapterInfo.version}` }),
    },
    settings: contentTypes.size > 0 ? { "content type": [...contentTypes].sort().join(" and ") } : {},
    startTime: startTime.toISOString(),
    durationMs: Date.now() - startTime.getTime(),
    ...(error && { error }),
    certified: level.status === "certified" && !cases.some(isUnexpectedFailure),
    ...(select.length > 0 && { narrowed: true }),
    levels: [level],
    cases,
  };
}

/** Starts the adapter once, to verify that it connects and to read its supported commands. */
async function probeAdapter(options: ClientTestContextOptions): Promise<AdapterInfo> {
  const context = new ClientTestContext(options);
  try {
    return await context.runCase(async () => {});
  } finally {
    await context.close();
  }
}

function computeLevelResult(cases: readonly CaseResult[], error: string | undefined): LevelResult {
  const mandatoryCases = cases.filter(({ advisory }) => !advisory);
  const countOutcome = (outcome: CaseResult["outcome"]) =>
    mandatoryCases.filter((result) => result.outcome === outcome).length;
  const applicableCasesText = `of the ${mandatoryCases.length - countOutcome("not_applicable")} mandatory cases that apply`;
  if (countOutcome("failed") > 0)
    return {
      level: "client",
      status: "failed",
      reason: `${countOutcome("failed")} ${applicableCasesText} failed.`,
    };
  if (error) return { level: "client", status: "unverified", reason: "The run could not finish." };
  if (countOutcome("not_run") > 0)
    return {
      level: "client",
      status: "unverified",
      reason: `${countOutcome("not_run")} ${applicableCasesText} did not run.`,
    };
  return { level: "client", status: "certified" };
}

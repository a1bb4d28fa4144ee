import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { toJson } from "@bufbuild/protobuf";
import { CapabilitiesSchema } from "@midturn/protocol";
import { applyKnownFailing, isUnexpectedFailure } from "../known-failing.js";
import { createScriptedProvider, type ReceivedRequest, type ScriptedProvider } from "../provider/index.js";
import type { RunResult } from "../result.js";
import { createSelection, findUnmatchedGlobs } from "../selection.js";
import { hostCases } from "./cases/index.js";
import type { HostCase } from "./define-case.js";
import { getIds } from "./kit/expect.js";
import type { HostFixture } from "./kit/host.js";
import { isSummaryRequest } from "./kit/model.js";
import type { AgentProfile } from "./kit/profile.js";
import { SkipError } from "./kit/skip.js";
import type { CertifyHostOptions } from "./options.js";
import { createRandomCases, createSequenceCase } from "./random/cases.js";
import { CrashBarrier } from "./run/crash-barrier.js";
import { delayNoticeMs } from "./run/delays.js";
import { connectToRemoteHost, type HostController, spawnHost } from "./run/host-controller.js";
import { evaluateLevels, getVerifiedFeatures } from "./run/levels.js";
import { getSkipReason } from "./run/outcomes.js";
import { fetchCapabilities, listOfferedToolNames, runProbeTurn } from "./run/probe.js";
import { buildRerunCommand, describeSubject, redactSecrets } from "./run/rerun.js";
import { Runner } from "./run/runner.js";

/**
 * Returns the cases that `options` select. Without options, returns every case.
 *
 * @throws Error if a glob in `select` matches no case, or `sequence` is invalid.
 */
export function listHostCases(options: CertifyHostOptions = {}): Pick<HostCase, "id" | "covers" | "needs">[] {
  const isSelected = createSelection(options.select);
  return getCandidateCases(options).filter(({ id }) => isSelected(id));
}

function getCandidateCases({ random, sequence, select = [] }: CertifyHostOptions): readonly HostCase[] {
  const generatedCases =
    sequence === undefined
      ? random && createRandomCases(random)
      : [createSequenceCase("random/sequence", sequence)];
  const cases = generatedCases ?? hostCases;
  const [unmatched] = findUnmatchedGlobs(select, getIds(cases));
  if (unmatched !== undefined) throw new Error(`No case matches ${JSON.stringify(unmatched)}.`);
  return cases;
}

/**
 * Runs the conformance suite against a host, and stops every process that it started. Failures, including a
 * host that does not start, are reported in the result instead of thrown.
 *
 * @example
 * ```ts
 * const result = await certifyHost({ command: ["node", "host.js"], select: ["steer/*"] });
 * const failedCases = result.cases.filter(({ outcome }) => outcome === "failed");
 * ```
 */
export async function certifyHost(userOptions: CertifyHostOptions): Promise<RunResult> {
  const startTime = new Date();
  const options = {
    ...userOptions,
    token: userOptions.token ?? (userOptions.command && randomBytes(24).toString("hex")),
  };
  const timeoutMs = options.timeoutMs ?? (options.live ? 120_000 : 15_000);
  const runner = new Runner(options, timeoutMs);
  const isSelected = createSelection(options.select);
  const recordSkip = (hostCase: HostCase, { outcome, message: reason }: SkipError) =>
    runner.record(hostCase, {
      outcome,
      reason,
      durationMs: 0,
      timeline: [],
      ...(!isSelected(hostCase.id) && { unselected: true }),
    });
  let warnings: readonly string[] = [];
  let cases: readonly HostCase[] = [];
  let profile: AgentProfile | undefined;
  let provider: ScriptedProvider | undefined;
  const controllers: HostController[] = [];

  const isSideRequest = (request: ReceivedRequest) =>
    options.isSideRequest?.(request) ||
    options.sideRequestTexts?.some((text) => request.includes(text)) ||
    (!!(profile?.toolName ?? profile?.offeredToolNames?.length) &&
      !request.refusal &&
      request.tools.length === 0 &&
      !isSummaryRequest(request));

  function startInstance() {
    const controller = options.command
      ? spawnHost(options.command, options, provider, (message) => runner.abort(message))
      : connectToRemoteHost(options.url ?? "", options);
    controllers.push(controller);
    const barrier = new CrashBarrier(controller.restart);
    const { getConnection } = controller;
    return {
      barrier,
      controller,
      baseFixture: {
        target: options,
        provider,
        credentials: getCredentials(options),
        getConnection,
        crashAndRestart: barrier.crash.bind(barrier),
      },
    };
  }

  async function runOnSecondInstance(restartCases: HostCase[], { profile }: HostFixture): Promise<void> {
    const { baseFixture, ...instance } = startInstance();
    await baseFixture.getConnection().catch((error) => runner.abort(error.message));
    await runner.run(restartCases, { ...instance, fixture: { ...baseFixture, profile } });
  }

  async function probeAgent(fixture: HostFixture, provider: ScriptedProvider): Promise<AgentProfile> {
    const result = await runner.withTestHost("Probe", fixture, (host) => runProbeTurn(host, provider));
    warnings = result.warnings.map((warning) => redactSecrets(warning, options));
    for (const warning of warnings) options.onNotice?.(`Probe: ${warning}`);
    return result.profile;
  }

  try {
    cases = getCandidateCases(options);
    options.onStart?.(cases.length);
    if (!options.command === !options.url)
      throw new Error('Exactly one of the options "command" and "url" is required.');
    if (!options.live) provider = await createScriptedProvider({ port: options.providerPort, isSideRequest });
    const { baseFixture, barrier, controller } = startInstance();
    const reportSlowStart = () =>
      options.onNotice?.(redactSecrets(controller.appendStderr("The host is still starting."), options));
    const noticeTimer = setTimeout(reportSlowStart, delayNoticeMs);
    profile = await fetchCapabilities(baseFixture, timeoutMs).finally(() => clearTimeout(noticeTimer));
    if (provider) {
      profile = await probeAgent({ ...baseFixture, profile }, provider).catch((error) => {
        throw new Error(controller.appendStderr(error.message));
      });
    }

    const fixture: HostFixture = { ...baseFixture, profile };
    const recordSkips = (skippedCases: readonly HostCase[], fixture: HostFixture) => {
      for (const hostCase of skippedCases) {
        const reason = getSkipReason(hostCase, fixture, isSelected(hostCase.id));
        if (reason) recordSkip(hostCase, reason);
      }
    };
    // An agent without tools in the probe turn may offer some later, so these cases are classified after the run.
    const deferredCases = fixture.profile.toolName
      ? []
      : cases.filter(({ needs }) => needs.includes("tools"));
    const otherCases = cases.filter((hostCase) => !deferredCases.includes(hostCase));
    recordSkips(otherCases, fixture);
    const runnableCases = otherCases.filter((hostCase) => !runner.results.has(hostCase));
    const restartCases = runnableCases.filter(({ needs }) => needs.includes("restarts"));
    const secondInstanceCases =
      options.twoInstances && restartCases.length < runnableCases.length ? restartCases : [];
    await Promise.all([
      runner.run(
        runnableCases.filter((hostCase) => !secondInstanceCases.includes(hostCase)),
        { fixture, barrier, controller },
      ),
      secondInstanceCases.length > 0 && runOnSecondInstance(secondInstanceCases, fixture),
    ]);
    const offeredToolNames = provider && listOfferedToolNames(provider);
    recordSkips(deferredCases, { ...fixture, profile: { ...fixture.profile, offeredToolNames } });
  } catch (error) {
    runner.abort((error as Error).message);
  } finally {
    await Promise.all(controllers.map((controller) => controller.close()));
    await provider?.close();
  }

  for (const hostCase of cases)
    if (!runner.results.has(hostCase))
      recordSkip(hostCase, new SkipError("not_run", runner.policy.haltReason ?? ""));
  const results = cases.flatMap((hostCase) => runner.results.get(hostCase) ?? []);
  const caseResults = applyKnownFailing(results, runner.error ? [] : (options.knownFailing ?? []), (id) =>
    buildRerunCommand(options, ["--select", id]),
  );
  const levels = evaluateLevels(profile, runner.results, getUnverifiedReason(options, runner.error));
  const certified =
    levels.some(({ status }) => status === "certified") && !caseResults.some(isUnexpectedFailure);
  const features = certified ? getVerifiedFeatures(runner.results) : [];
  const { version } = JSON.parse(readFileSync(new URL("../../package.json", import.meta.url), "utf8"));
  const formats = [...new Set(provider?.requests.map(({ format }) => format))].join(", ");
  const agent = options.agent || profile?.agentId;
  return {
    kind: options.live ? "live" : "host",
    subject: describeSubject(options),
    versions: { suite: version, protocol: "midturn.v1", node: process.versions.node, ...options.versions },
    settings: {
      protocol: options.protocol ?? "connect-json",
      ...(formats && { "provider format": formats }),
      ...(agent && { agent }),
      ...(options.sideRequestTexts && {
        "side requests": redactSecrets(JSON.stringify(options.sideRequestTexts), options),
      }),
      ...(options.random && { seed: `${options.random.seed}` }),
    },
    ...(profile && { capabilities: toJson(CapabilitiesSchema, profile.capabilities) }),
    startTime: startTime.toISOString(),
    durationMs: Date.now() - startTime.getTime(),
    ...(runner.error && { error: redactSecrets(runner.error, options) }),
    ...((options.select?.length || getUnverifiedReason(options, undefined)) && { narrowed: true }),
    ...(warnings.length > 0 && { warnings }),
    certified,
    levels,
    ...(features.length > 0 && { features }),
    cases: caseResults,
  };
}

function getCredentials({ token, headers = {} }: CertifyHostOptions): Record<string, string> {
  return { ...(token && { authorization: `Bearer ${token}` }), ...Object.fromEntries(new Headers(headers)) };
}

function getUnverifiedReason(
  { live, random, sequence }: CertifyHostOptions,
  error: string | undefined,
): string | undefined {
  if (error) return "The run could not finish.";
  if (live) return "A live run cannot certify a host, because it cannot inspect the model requests.";
  return random || sequence !== undefined ? "Only random sequences were run." : undefined;
}

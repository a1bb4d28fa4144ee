import { Feature, Receipt, Steering, SteerPlacement } from "@midturn/protocol";
import type { CaseResult, Level, LevelResult } from "../../result.js";
import type { HostCase } from "../define-case.js";
import { type AgentProfile, supportsFeature, supportsSteering } from "../kit/profile.js";
import { additionalFeatures, fullLevelFeatures, isIncludedInLevel } from "../needs.js";

/** Returns, for each level, the required capabilities that the agent does not declare. */
function getMissingCapabilities(profile: AgentProfile): Partial<Record<Level, string[]>> {
  const { steering, steerPlacement, receipt } = profile.capabilities;
  return {
    steering: supportsSteering(profile) ? [] : ["steering"],
    durable: supportsFeature(profile, Feature.DURABLE) ? [] : [Feature.DURABLE],
    full: [
      ...(steering === Steering.NATIVE ? [] : ["NATIVE steering"]),
      ...(steerPlacement === SteerPlacement.AFTER_TOOL_RESULTS ? [] : ["AFTER_TOOL_RESULTS"]),
      ...(receipt === Receipt.MODEL_REQUEST ? [] : ["MODEL_REQUEST receipts"]),
      ...fullLevelFeatures.filter((feature) => !supportsFeature(profile, feature)),
    ],
  };
}

/** Returns the `additionalFeatures` that have at least one applicable case, and whose applicable cases all passed. */
export function getVerifiedFeatures(results: ReadonlyMap<HostCase, CaseResult>): Feature[] {
  return additionalFeatures.filter((feature) => {
    const outcomes = [...results]
      .filter(([{ needs }, { outcome }]) => needs.includes(feature) && outcome !== "not_applicable")
      .map(([, { outcome }]) => outcome);
    return outcomes.length > 0 && outcomes.every((outcome) => outcome === "passed");
  });
}

// Any failure fails every level, so an unselected or timed-out case must also prevent certification.
function mayHideFailure({ unselected, timedOut }: CaseResult): boolean {
  return Boolean(unselected || timedOut);
}

/**
 * Computes the status of each level. `unverifiedReason`, if set, prevents the run from certifying any level.
 */
export function evaluateLevels(
  profile: AgentProfile | undefined,
  results: ReadonlyMap<HostCase, CaseResult>,
  unverifiedReason: string | undefined,
): LevelResult[] {
  const mandatoryResults = [...results].filter(([, { advisory }]) => !advisory);
  const failedCount = mandatoryResults.filter(([, { outcome }]) => outcome === "failed").length;
  const formatCaseCount = (count: number) => (count === 1 ? "1 case" : `${count} cases`);

  return (["core", "steering", "durable", "full"] as const).map((level): LevelResult => {
    const missingCapabilities = (profile && getMissingCapabilities(profile)[level]) ?? [];
    if (missingCapabilities.length > 0)
      return {
        level,
        status: "not_applicable",
        reason: `The agent doesn't declare ${missingCapabilities.join(", ")}.`,
      };
    // Every declared capability is a guarantee, so any failure fails every level.
    if (failedCount > 0)
      return { level, status: "failed", reason: `${formatCaseCount(failedCount)} failed.` };
    if (unverifiedReason) return { level, status: "unverified", reason: unverifiedReason };
    const notRunResults = mandatoryResults.filter(
      ([{ needs }, result]) =>
        result.outcome === "not_run" && (mayHideFailure(result) || isIncludedInLevel(level, needs)),
    );
    const [, firstNotRun] = notRunResults[0] ?? [];
    if (!firstNotRun) return { level, status: "certified" };
    return {
      level,
      status: "unverified",
      reason: `${formatCaseCount(notRunResults.length)} did not run, including ${firstNotRun.id}: ${firstNotRun.reason}`,
    };
  });
}

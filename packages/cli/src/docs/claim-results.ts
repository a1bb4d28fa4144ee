import { listHostCases } from "@midturn/conformance";
import { type Block, type ResultCell, text } from "./blocks.js";
import { type Claim, createFeatureClaim, limitsClaim } from "./claims.js";
import type { MatchedReport } from "./report.js";

/** Evaluates `claim` against a report. It is verified only if all of its cases passed and no case in the run failed. */
export function evaluateClaim(claim: Claim, { report, hasOtherLimits }: MatchedReport): ResultCell {
  const results = new Map(report.cases.map((result) => [result.id, result]));
  // Iterate over the suite's cases, so that a case missing from the report counts as not run.
  const outcomes = listHostCases()
    .filter(claim.isTestedBy)
    .map(({ id }) => results.get(id))
    .filter((result) => !result?.advisory && result?.outcome !== "not_applicable")
    .map((result) => result?.outcome);
  const countOutcomes = (expected: string) => outcomes.filter((outcome) => outcome === expected).length;
  const [failedCount, passedCount, caseCount] = [
    countOutcomes("failed"),
    countOutcomes("passed"),
    outcomes.length,
  ];
  const caseCountText = `${caseCount} ${caseCount === 1 ? "case" : "cases"}`;
  const createUnverifiedCell = (reason: string): ResultCell => ({
    result: "Not verified",
    severity: "warning",
    reason,
  });

  if (failedCount > 0)
    return { result: "Failed", severity: "bad", reason: `${failedCount} of ${caseCountText}` };
  if (caseCount === 0) return createUnverifiedCell("no case applied");
  if (passedCount < caseCount) return createUnverifiedCell(`${passedCount} of ${caseCountText} ran`);
  if (report.cases.some(({ outcome, advisory }) => outcome === "failed" && !advisory))
    return createUnverifiedCell("another claim failed");
  if (claim === limitsClaim && hasOtherLimits) return createUnverifiedCell("tested with other limits");
  return { result: "Verified", severity: "good", reason: caseCountText };
}

/** Describes a report's subject, date, certification levels and verified features. */
export function describeReport(matchedReport: MatchedReport): Block[] {
  const { report, isAssumedSameBuild } = matchedReport;
  const { subject, startTime, versions, levels, capabilities } = report;
  const { verified = [], unverified = [] } = Object.groupBy(capabilities.features, (feature) =>
    evaluateClaim(createFeatureClaim(feature), matchedReport).severity === "good" ? "verified" : "unverified",
  );
  const caveats = [
    isAssumedSameBuild &&
      text`That is not this host's address. The author of this guide asserts that it was the same program and configuration.`,
    !capabilities.hostVersion &&
      text`The host states no version, so it may have changed since without declaring anything new.`,
  ];
  return [
    {
      paragraph: [
        ...text`On ${startTime.slice(0, 10)}, version ${versions.suite} of the conformance suite tested ${subject}, with a scripted model.`,
        ...caveats.flatMap((caveat) => (caveat ? [" ", ...caveat] : [])),
      ],
    },
    {
      columns: ["Level", "Result", "Reason"],
      rows: levels.map(({ level, status, reason }) => [
        [level],
        [status.replace("_", " ")],
        reason ? text`${reason}` : [],
      ]),
    },
    {
      paragraph: [
        ...(verified.length > 0 ? text`Verified features: ${verified}.` : text`No feature is verified.`),
        ...(unverified.length > 0 ? text` Declared but not verified: ${unverified}.` : []),
      ],
    },
  ];
}

import type { CaseResult } from "../../result.js";
import type { HostCase } from "../define-case.js";
import type { HostFixture } from "../kit/host.js";
import { SkipError } from "../kit/skip.js";
import { findUnmetNeed } from "../needs.js";
import type { CertifyHostOptions } from "../options.js";
import { redactSecrets } from "./rerun.js";

/** Returns the reason not to run `hostCase`, if any. */
export function getSkipReason(
  hostCase: HostCase,
  fixture: HostFixture,
  isSelected: boolean,
): SkipError | undefined {
  const needsScriptedModel = !fixture.provider && !hostCase.live;
  // A live run cannot detect whether the agent has tools or reports finish reasons.
  const unmetNeedError = findUnmetNeed(
    hostCase.needs.filter((need) => !(needsScriptedModel && (need === "tools" || need === "finish reasons"))),
    fixture,
  );
  if (unmetNeedError?.outcome === "not_applicable") return unmetNeedError;
  if (needsScriptedModel) return new SkipError("not_run", "The case requires the scripted model.");
  return isSelected ? unmetNeedError : new SkipError("not_run", "It was not selected.");
}

/** Redacts the run's credentials from every text of `result` that the host can control. */
export function redactResult(result: CaseResult, options: CertifyHostOptions): CaseResult {
  const redact = (text: string) => redactSecrets(text, options);
  const { failure, reason, timeline } = result;
  return {
    ...result,
    ...(reason && { reason: redact(reason) }),
    ...(failure && {
      failure: { ...failure, expected: redact(failure.expected), actual: redact(failure.actual) },
    }),
    timeline: timeline.map((entry) => ({
      ...entry,
      summary: redact(entry.summary),
      ...(entry.detail && { detail: redact(entry.detail) }),
    })),
  };
}

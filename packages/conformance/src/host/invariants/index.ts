import type { TestHost } from "../kit/host.js";
import type { TestSession } from "../kit/session.js";
import { checkAdmission } from "./admission.js";
import { checkApprovalCalls } from "./approval-calls.js";
import { checkImports, checkRewinds } from "./conversation-changes.js";
import { checkMessages } from "./messages.js";
import { checkSteps, checkText } from "./output.js";
import { checkHolds, checkQueueOrder, checkTakes } from "./queue.js";
import { checkReadConsistency, checkResponses, checkSnapshots } from "./reads.js";
import { checkReceipts } from "./receipts.js";
import { checkRequests } from "./requests.js";
import { checkToolEvents } from "./tool-events.js";
import { checkTools } from "./tools.js";
import { getMessageChanges, type Trace } from "./trace.js";
import { checkTurns } from "./turns.js";

const logChecks = [
  checkTurns,
  checkMessages,
  checkAdmission,
  checkQueueOrder,
  checkTakes,
  checkHolds,
  checkTools,
  checkToolEvents,
  checkImports,
  checkRewinds,
  checkSnapshots,
  checkResponses,
];
const modelChecks = [checkRequests, checkReceipts, checkText, checkSteps, checkApprovalCalls];

/** Checks every invariant on the trace of one session, and throws the first violation. */
export function checkInvariants(
  { scope, profile, fixture }: TestHost,
  { id, log, model }: TestSession,
  isComplete: boolean,
): void {
  const trace: Trace = {
    profile,
    log,
    changes: getMessageChanges(log),
    // Exclude calls with strangerToken: in another tenant, the same id names a different session.
    calls: scope.calls.filter(
      ({ request, credentials }) =>
        request.sessionId === id && credentials.authorization !== `Bearer ${fixture.target.strangerToken}`,
    ),
    exchanges: model.exchanges,
    toolUses: model.toolUses,
    marker: model.marker,
    hasCrashed: scope.crashTimes.length > 0,
    isComplete,
  };
  for (const check of [...logChecks, ...(fixture.provider ? modelChecks : [])]) check(trace);
}

export { checkReadConsistency };

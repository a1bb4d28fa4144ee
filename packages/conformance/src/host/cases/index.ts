import type { HostCase } from "../define-case.js";
import { createRandomCases } from "../random/cases.js";
import { admissionCases } from "./admission.js";
import { agentTurnCases } from "./agent-turns.js";
import { callCases } from "./calls.js";
import { capabilityCases } from "./capabilities.js";
import { collectCases } from "./collect.js";
import { compactionCases } from "./compaction.js";
import { contextMessageCases } from "./context-messages.js";
import { crashCases } from "./crashes.js";
import { deliveryCases } from "./delivery.js";
import { editingCases } from "./editing.js";
import { eventCases } from "./events.js";
import { failureCases } from "./failures.js";
import { fallbackCases } from "./fallback.js";
import { fileCases } from "./files.js";
import { gracefulCases } from "./graceful.js";
import { historyImportCases } from "./history-import.js";
import { inputRequestCases } from "./input-requests.js";
import { limitCases } from "./limits.js";
import { messageOptionCases } from "./message-options.js";
import { messageUpdateCases } from "./message-updates.js";
import { orderCases } from "./order.js";
import { outputPartCases } from "./output-parts.js";
import { queueChangeCases } from "./queue-changes.js";
import { responseCases } from "./responses.js";
import { resumingCases } from "./resuming.js";
import { rewindCases } from "./rewind.js";
import { securityCases } from "./security.js";
import { sessionManagementCases } from "./session-management.js";
import { sessionCases } from "./sessions.js";
import { steerNowCases } from "./steer-now.js";
import { steeringCases } from "./steering.js";
import { stoppingCases } from "./stopping.js";
import { streamCases } from "./streams.js";
import { toolCases } from "./tools.js";
import { turnStreamCases } from "./turn-streams.js";
import { validationCases } from "./validation.js";

/** All host conformance cases. */
export const hostCases: readonly HostCase[] = [
  callCases,
  validationCases,
  sessionCases,
  sessionManagementCases,
  eventCases,
  streamCases,
  turnStreamCases,
  admissionCases,
  orderCases,
  deliveryCases,
  steeringCases,
  steerNowCases,
  fallbackCases,
  stoppingCases,
  gracefulCases,
  failureCases,
  responseCases,
  compactionCases,
  toolCases,
  queueChangeCases,
  editingCases,
  messageUpdateCases,
  fileCases,
  limitCases,
  capabilityCases,
  securityCases,
  resumingCases,
  crashCases,
  rewindCases,
  historyImportCases,
  contextMessageCases,
  collectCases,
  messageOptionCases,
  inputRequestCases,
  agentTurnCases,
  outputPartCases,
  createRandomCases({ count: 4, seed: 1 }),
].flat();

/** The MUST requirements that no case covers, each with the reason that a black-box test is impossible. */
export const uncoveredRequirements: Readonly<Record<string, string>> = {
  "CRASH-9":
    "The storage format is host-specific, so the suite cannot create data in a newer format. A second host on the same data may refuse to start, share the work or require a database, and the host contract specifies none of these.",
  "AUTH-10":
    "How a host grants permissions is host-defined, and the suite has no token for a sender who may steer but not control.",
};

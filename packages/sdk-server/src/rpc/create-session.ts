import { create } from "@bufbuild/protobuf";
import type { Capabilities, CreateSessionRequest, Session } from "@midturn/protocol";
import { RequestRecordSchema } from "../records.js";
import { createRefusal, createUnsupportedFeatureError, quoteText } from "../refusal.js";
import { checkMetadata } from "../rules/content.js";
import { requireLiveState } from "../session/batch.js";
import type { HostedAgent } from "../session/hosted-agent.js";
import type { ImportedHistory } from "../session/imported-log.js";
import type { Access } from "./access.js";
import type { Backend } from "./backend.js";
import { computeImportFingerprint } from "./fingerprints.js";
import { admitHistory, readForkHistory } from "./history-import.js";

/** The key of an import's idempotency record. Every other key is JSON text. */
const importRequestKey = "import";

interface NewSession {
  readonly agent: HostedAgent;
  readonly history?: ImportedHistory;
}

/** Implements `CreateSession`: creates the session in one commit, or returns it if it exists and matches. */
export async function createSession(
  backend: Backend,
  request: CreateSessionRequest,
  access: Access,
): Promise<{ session: Session; capabilities: Capabilities }> {
  const { sessions } = backend;
  const { agents, store } = sessions;
  const { sessionId, agentId, metadata } = request;
  const key = { tenant: access.tenant, sessionId };
  const createConflictError = (detail: string) =>
    createRefusal("session_conflict", `The session ${quoteText(sessionId)} exists, ${detail}.`);
  await agents.refreshPeersIfUnknown(agentId);

  const fingerprint = isImport(request) ? computeImportFingerprint(request) : undefined;
  // A retry does not depend on the fork's source or on `onInput`.
  const existingSlot = fingerprint ? await sessions.read(key) : undefined;
  const importedSession =
    fingerprint && !existingSlot ? await prepareImport(backend, request, access) : undefined;
  const slot =
    existingSlot ??
    (await sessions.submit(key, async (batch) => {
      if (batch.slot) return batch.slot;
      const { agent, history }: NewSession = importedSession ?? {
        agent: selectAgent(backend, request, agentId),
      };
      batch.create({ agentId: agent.id, metadata, owner: access.principal.sender }, history);
      if (fingerprint)
        batch.addRequestRecord(create(RequestRecordSchema, { key: importRequestKey, fingerprint }));
      return batch.state;
    }));

  if (!(await access.mayRead(slot.session))) throw createConflictError("and belongs to another sender");
  const { session, logId } = requireLiveState(slot, key);
  if (agentId && agentId !== session.agentId)
    throw createConflictError(`with the agent ${quoteText(session.agentId)}`);
  if (fingerprint && fingerprint !== (await store.getRequest(logId, importRequestKey))?.fingerprint)
    throw createConflictError("and was not created with this history or forkFrom");
  const { capabilities } = agents.getOrPlaceholder(session.agentId);
  checkFeatures(request.requiredFeatures, capabilities);
  return { session, capabilities };
}

function isImport({ history, forkFrom }: CreateSessionRequest): boolean {
  return history.length > 0 || forkFrom !== undefined;
}

/** Reads and checks the history outside the transaction, which would otherwise block the sessions that share it. */
async function prepareImport(
  backend: Backend,
  request: CreateSessionRequest,
  access: Access,
): Promise<NewSession> {
  const { agentId, forkFrom } = request;
  if (!forkFrom) {
    const agent = selectAgent(backend, request, agentId);
    return { agent, history: await admitHistory(backend, access.principal, request, agent.capabilities) };
  }
  return access.readTranscript(forkFrom.sessionId, async (source) => {
    const agent = selectAgent(backend, request, agentId || source.session.agentId);
    return {
      agent,
      history: await readForkHistory(backend, access, source, forkFrom.beforeMessageId, agent),
    };
  });
}

/** Returns a new session's agent. Throws a refusal if it cannot serve the request. */
function selectAgent({ sessions }: Backend, request: CreateSessionRequest, agentId: string): HostedAgent {
  const agent = sessions.agents.get(agentId);
  checkFeatures(
    [...request.requiredFeatures, ...(isImport(request) ? ["history_import"] : [])],
    agent.capabilities,
  );
  checkMetadata(request.metadata, agent.capabilities);
  return agent;
}

function checkFeatures(requiredFeatures: readonly string[], { features }: Capabilities): void {
  const missingFeatures = [...new Set(requiredFeatures)].filter((feature) => !features.includes(feature));
  if (missingFeatures.length > 0) throw createUnsupportedFeatureError(missingFeatures);
}

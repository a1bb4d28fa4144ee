import { EventEmitter, once } from "node:events";
import { Code, ConnectError } from "@connectrpc/connect";
import type { ClaimRequest } from "@midturn/protocol/worker";
import {
  bearerToken,
  type Harness,
  type HarnessCapabilities,
  type NodeHandler,
  type TurnContext,
} from "@midturn/sdk-server";
import { getMissingCapabilities, returnInput, toWireCapabilities } from "./capabilities.js";
import { DeletionLog, type SessionKey } from "./deletions.js";
import type { Lease } from "./lease.js";
import { LeaseRegistry, withTimeout } from "./lease-registry.js";

/** Options for `createWorkerHarness`, which runs turns in other processes. */
export interface WorkerHarnessOptions {
  /** The bearer token with which workers claim turns. A worker can read every session that it is assigned. */
  readonly token: string;
  /**
   * The agent's capabilities. A worker whose harness lacks any of them is rejected.
   *
   * @defaultValue no steering, inferred receipts, no files
   */
  readonly capabilities?: HarnessCapabilities | undefined;
  /**
   * The lease duration: how long a worker keeps its turn without calling the host, in milliseconds.
   *
   * @defaultValue 10000
   */
  readonly leaseMs?: number | undefined;
  /**
   * The path prefix of every request to `handler`.
   *
   * @defaultValue none
   */
  readonly pathPrefix?: string | undefined;
}

/** A harness, and the handler for its workers' calls. */
export interface WorkerHarness extends Harness {
  /** Serves `midturn.worker.v1.WorkerService`. Pass it as the host's `fallback`, or mount it anywhere. */
  readonly handler: NodeHandler;
}

/** Creates the host side of remote workers. A turn waits, with no timeout, until a worker claims it. */
export function createWorkerHarness({
  token,
  capabilities = {},
  leaseMs = 10_000,
  pathPrefix,
}: WorkerHarnessOptions): WorkerHarness {
  const declaredCapabilities = toWireCapabilities(capabilities);
  const unclaimedTurns = new Map<TurnContext, (lease: Lease) => void>();
  const leasesByClaimId = new Map<string, Lease>();
  const turnEvents = new EventEmitter().setMaxListeners(0);
  const pollTimeoutMs = Math.ceil(leaseMs / 3);
  const deletions = new DeletionLog(leaseMs);

  const leases = new LeaseRegistry({
    pathPrefix,
    pollTimeoutMs,
    allowsAgentTurns: declaredCapabilities.features.includes("agent_turns"),
    claims: {
      authenticate: bearerToken(token),
      async claim(request, { signal }) {
        validateClaim(request);
        if (!request.pollsDeletions) deletions.recordStatelessClaim();
        const lease = await withTimeout(pollTimeoutMs, signal, (timeoutSignal) =>
          assignTurn(request.claimId, timeoutSignal),
        );
        if (!lease || !(await markStarted(lease))) return {};
        lease.renew();
        return { assignment: lease.assignment, lease: { token: lease.token, durationMs: leaseMs } };
      },
      pollDeletions: async (request, { signal }) => ({
        sessions: await withTimeout(pollTimeoutMs, signal, (timeoutSignal) =>
          deletions.poll(request, timeoutSignal),
        ),
      }),
    },
  });

  function validateClaim({
    claimId,
    capabilities: workerCapabilities = toWireCapabilities(),
  }: ClaimRequest): void {
    if (!claimId) throw new ConnectError("claimId is required.", Code.InvalidArgument);
    const missingCapabilities = getMissingCapabilities(declaredCapabilities, workerCapabilities);
    if (missingCapabilities.length === 0) return;
    throw new ConnectError(
      `The agent declares capabilities that this worker's harness lacks: ${missingCapabilities.join(", ")}.`,
      Code.FailedPrecondition,
    );
  }

  async function assignTurn(claimId: string, timeoutSignal: AbortSignal): Promise<Lease | undefined> {
    while (!leasesByClaimId.has(claimId) && !timeoutSignal.aborted) {
      const [oldestEntry] = unclaimedTurns;
      if (!oldestEntry) {
        await once(turnEvents, "turn", { signal: timeoutSignal }).catch(() => {});
        continue;
      }
      const [turn, resolveLease] = oldestEntry;
      const lease = leases.openLease(turn, leaseMs);
      const removeClaim = () => leasesByClaimId.delete(claimId);
      unclaimedTurns.delete(turn);
      leasesByClaimId.set(claimId, lease);
      lease.ended.then(removeClaim, removeClaim);
      resolveLease(lease);
    }
    return leasesByClaimId.get(claimId);
  }

  async function run(turn: TurnContext): Promise<void> {
    deletions.removeSession(turn);
    const lease = await new Promise<Lease | undefined>((resolve) => {
      if (turn.signal.aborted) return resolve(undefined);
      turn.signal.addEventListener("abort", () => unclaimedTurns.delete(turn) && resolve(undefined));
      unclaimedTurns.set(turn, resolve);
      turnEvents.emit("turn");
    });
    return lease ? lease.ended : returnInput(turn, capabilities);
  }

  function forget(session: SessionKey): Promise<void> {
    leases.sessionTokens.revokeToken(session);
    return deletions.eraseSession(session, AbortSignal.timeout(pollTimeoutMs));
  }

  return { capabilities, startsLate: true, run, forget, handler: leases.handler };
}

/** Makes the host store that the input is being sent. Returns false if the run has ended, as after a withdrawal. */
async function markStarted(lease: Lease): Promise<boolean> {
  try {
    await lease.turn.emit();
    return true;
  } catch (error) {
    lease.end(error as Error);
    return false;
  }
}

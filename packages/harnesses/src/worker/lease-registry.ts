import { create } from "@bufbuild/protobuf";
import { Code, ConnectError, type HandlerContext, type ServiceImpl } from "@connectrpc/connect";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { type HistoryEntry, SignalsSchema, WorkerService } from "@midturn/protocol/worker";
import { type Authenticate, HarnessLostError, type NodeHandler, type TurnContext } from "@midturn/sdk-server";
import { Lease } from "./lease.js";
import { SessionTokens } from "./session-tokens.js";
import { getOutcomeError, toWireEntry } from "./wire.js";

/** The options of a `WorkerService` handler. */
export interface ServiceOptions {
  /** The path prefix of every request. */
  readonly pathPrefix: string | undefined;
  /** The maximum duration of one `Poll`, in milliseconds. */
  readonly pollTimeoutMs: number;
  /** Whether assignments get a token for `RequestTurn`. */
  readonly allowsAgentTurns: boolean;
  /** Enables `Claim` and `PollDeletions`. Without it, turn tokens are distributed in another way. */
  readonly claims?: {
    readonly authenticate: Authenticate;
    readonly claim: ServiceImpl<typeof WorkerService>["claim"];
    readonly pollDeletions: ServiceImpl<typeof WorkerService>["pollDeletions"];
  };
}

const maxRequestBytes = 64 * 1024 * 1024;
const entriesPerFrame = 64;

/** The leases of the assignments that are running in other processes, and the service that those processes call. */
export class LeaseRegistry {
  readonly handler: NodeHandler;
  readonly sessionTokens: SessionTokens = new SessionTokens();
  readonly #leasesByToken = new Map<string, Lease>();

  constructor(private readonly options: ServiceOptions) {
    this.handler = connectNodeAdapter({
      routes: (router) => router.service(WorkerService, this.#createService()),
      requestGate: (context) => this.#authenticate(context),
      requestPathPrefix: options.pathPrefix,
      readMaxBytes: maxRequestBytes,
      jsonOptions: { ignoreUnknownFields: false },
    });
  }

  /** Creates a lease. Its token grants access to `turn` until the lease ends. */
  openLease(turn: TurnContext, durationMs?: number): Lease {
    const lease = new Lease(turn, durationMs);
    if (this.options.allowsAgentTurns) lease.assignment.sessionToken = this.sessionTokens.issueToken(turn);
    const removeLease = () => this.#leasesByToken.delete(lease.token);
    this.#leasesByToken.set(lease.token, lease);
    lease.ended.then(removeLease, removeLease);
    return lease;
  }

  async #authenticate(context: HandlerContext): Promise<void> {
    const { claim, pollDeletions, requestTurn } = WorkerService.method;
    if (context.method === requestTurn) this.sessionTokens.getGrant(getBearerToken(context));
    else if (context.method !== claim && context.method !== pollDeletions) this.#getLease(context).renew();
    else if (!(await this.options.claims?.authenticate(context.requestHeader))) {
      throw new ConnectError("The worker token is missing or invalid.", Code.Unauthenticated);
    }
  }

  #getLease(context: HandlerContext): Lease {
    const lease = this.#leasesByToken.get(getBearerToken(context));
    if (!lease)
      throw new ConnectError("The turn token is unknown, or its lease has ended.", Code.Unauthenticated);
    return lease;
  }

  #createService(): Partial<ServiceImpl<typeof WorkerService>> {
    const getLease = (context: HandlerContext) => this.#getLease(context);
    return {
      claim: this.options.claims?.claim,
      pollDeletions: this.options.claims?.pollDeletions,

      async act(request, context) {
        const lease = getLease(context);
        const taken = await lease.act(request).catch(throwPermanentError);
        return { taken: [...taken], signals: lease.getSignals() };
      },

      requestTurn: async (request, context) => {
        await this.sessionTokens.requestTurn(getBearerToken(context), request).catch(throwPermanentError);
        return {};
      },

      poll: async ({ known = create(SignalsSchema) }, context) => ({
        signals: await withTimeout(this.options.pollTimeoutMs, context.signal, (timeoutSignal) =>
          getLease(context).poll(known, timeoutSignal),
        ),
      }),

      async *readHistory({ skipSummarized }, context) {
        const entries: HistoryEntry[] = [];
        for await (const entry of getLease(context).turn.history({ skipSummarized })) {
          if (entries.push(toWireEntry(entry)) === entriesPerFrame) yield { entries: entries.splice(0) };
        }
        yield { entries };
      },

      readFile: async ({ fileId }, context) => ({ data: await getLease(context).turn.file(fileId) }),

      finish({ outcome, abandoned }, context) {
        getLease(context).end(abandoned ? new HarnessLostError() : outcome && getOutcomeError(outcome));
        return {};
      },
    };
  }
}

function getBearerToken({ requestHeader }: HandlerContext): string {
  return requestHeader.get("authorization")?.replace(/^Bearer +/i, "") ?? "";
}

/** Throws a non-retryable error for every cause, since a retry with the same idempotency key has the same result. */
function throwPermanentError({ message }: Error): never {
  throw new ConnectError(message, Code.FailedPrecondition);
}

/** Calls `wait` with a signal that aborts after `timeoutMs`, or when `callerSignal` aborts. */
export async function withTimeout<Result>(
  timeoutMs: number,
  callerSignal: AbortSignal,
  wait: (signal: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const timeout = new AbortController();
  const timer = setTimeout(() => timeout.abort(), timeoutMs).unref();
  return wait(AbortSignal.any([timeout.signal, callerSignal])).finally(() => clearTimeout(timer));
}

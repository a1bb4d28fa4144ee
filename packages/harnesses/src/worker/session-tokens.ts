import { randomBytes } from "node:crypto";
import { Code, ConnectError } from "@connectrpc/connect";
import type { RequestTurnRequest } from "@midturn/protocol/worker";
import type { TurnContext } from "@midturn/sdk-server";
import { type SessionKey, serializeKey } from "./deletions.js";

/** The number of most recently assigned sessions whose tokens are valid. */
const maxTokenCount = 10_000;
/** The number of request ids that are kept for each session. */
const maxRequestCount = 64;

interface Grant {
  readonly requestTurn: TurnContext["requestTurn"];
  /** The results of the latest requests by id, oldest first. */
  readonly requests: Map<string, Promise<void>>;
}

/** The tokens with which a remote harness requests an agent turn, also after its lease has ended. */
export class SessionTokens {
  /** The token of each session, ordered from least to most recently assigned. */
  readonly #tokensBySession = new Map<string, string>();
  readonly #grantsByToken = new Map<string, Grant>();

  /** Returns the token of the turn's session, which is the same for all its turns. */
  issueToken(turn: TurnContext): string {
    const key = serializeKey(turn);
    const token = this.#tokensBySession.get(key) ?? randomBytes(32).toString("base64url");
    this.#tokensBySession.delete(key);
    this.#tokensBySession.set(key, token);
    const requests = this.#grantsByToken.get(token)?.requests ?? new Map();
    this.#grantsByToken.set(token, { requests, requestTurn: turn.requestTurn });
    const [oldestKey = ""] = this.#tokensBySession.keys();
    if (this.#tokensBySession.size > maxTokenCount) this.#deleteToken(oldestKey);
    return token;
  }

  /** Invalidates the token of a deleted session. */
  revokeToken(session: SessionKey): void {
    this.#deleteToken(serializeKey(session));
  }

  /** @throws ConnectError if `token` is not valid. */
  getGrant(token: string): Grant {
    const grant = this.#grantsByToken.get(token);
    if (grant) return grant;
    throw new ConnectError("The session token is unknown or has expired.", Code.Unauthenticated);
  }

  /** Requests a turn in the session of `token`. `requestId` is the idempotency key of a retry. */
  requestTurn(token: string, { requestId, context }: RequestTurnRequest): Promise<void> {
    const { requests, requestTurn } = this.getGrant(token);
    if (!requestId) throw new ConnectError("requestId is required.", Code.InvalidArgument);
    const requestResult = requests.getOrInsertComputed(requestId, () => requestTurn(context));
    const [oldestId = ""] = requests.keys();
    if (requests.size > maxRequestCount) requests.delete(oldestId);
    return requestResult;
  }

  #deleteToken(key: string): void {
    this.#grantsByToken.delete(this.#tokensBySession.get(key) ?? "");
    this.#tokensBySession.delete(key);
  }
}

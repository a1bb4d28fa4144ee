import { quoteShellArguments } from "@midturn/conformance/text";
import {
  type Client,
  Code,
  createClient,
  type GetSessionResponse,
  type MidturnError,
  RefusalReason,
  type SessionHandle,
} from "@midturn/sdk-client";
import { findNearestDataDirectory } from "../storage/data-directory.js";
import { getEnvironmentToken, getTokenPath, readStoredToken } from "../storage/token.js";
import { UserError } from "../user-error.js";
import { defaultUrl } from "./default-url.js";
import { ExitError } from "./exit.js";
import { truncateLine } from "./truncate.js";

/** The options that all terminal commands share. */
export interface ConnectOptions {
  readonly url: string;
  /** The data directory. Defaults to the project's directory, whose token is sent only to a loopback `url`. */
  readonly data?: string;
  /** How long to retry after the host becomes unreachable, in seconds. */
  readonly retryFor: number;
}

/** The token, if one was found, and the end of the error message for an `Unauthenticated` response. */
export interface Credentials {
  readonly token?: string;
  readonly failureMessage: string;
}

const FIRST_CALL_TIMEOUT_MS = 5_000;

/** Creates a client and checks that the host responds. That call is not retried, so a wrong URL or token fails at once. */
export async function connectToHost(options: ConnectOptions): Promise<Client> {
  const { url, retryFor } = options;
  if (!/^https?:\/\/[^/@?#]+(\/[^?#]*)?$/i.test(url) || !URL.canParse(url))
    throw new UserError("Expected a URL such as http://127.0.0.1:7420, with no password or query.");
  const { token, failureMessage } = findCredentials(options);
  const noRetryOptions = { giveUpAfterMs: 0, attemptTimeoutMs: FIRST_CALL_TIMEOUT_MS };
  try {
    await createClient({ url, token, retry: noRetryOptions }).getCapabilities();
  } catch (cause) {
    const error = cause as MidturnError;
    if (error.code === Code.Unauthenticated) throw new UserError(`The host at ${url} ${failureMessage}`);
    if (error.kind === "refused" && error.code !== Code.Unimplemented) throw error;
    const hint = 'Start one with "midturn serve", or pass --url.';
    throw new ExitError(
      "unknown",
      `No Midturn host responds at ${url} (${describeRootCause(error)}). ${hint}`,
    );
  }
  return createClient({ url, token, retry: { giveUpAfterMs: retryFor * 1000, maxDelayMs: 2_000 } });
}

/** Returns `MIDTURN_TOKEN`, or else the stored token. For a non-loopback `url`, that requires an explicit `data`. */
export function findCredentials({ url, data }: Pick<ConnectOptions, "url" | "data">): Credentials {
  const environmentToken = getEnvironmentToken();
  if (environmentToken)
    return { token: environmentToken, failureMessage: "refused the token in MIDTURN_TOKEN." };

  const hint = "Set MIDTURN_TOKEN, or pass --data with the host's data directory.";
  const isLoopback = /^(localhost|127(\.\d+){3}|\[::1\])$/.test(new URL(url).hostname);
  if (data === undefined && !isLoopback) return { failureMessage: `requires a token. ${hint}` };
  const dataDirectory = data ?? findNearestDataDirectory();
  const path = getTokenPath(dataDirectory);
  const token = readStoredToken(dataDirectory);
  if (token === undefined)
    return { failureMessage: `requires a token, and there is none in ${path}. ${hint}` };
  return { token, failureMessage: `refused the token in ${path}. ${hint}` };
}

/** Returns the snapshot of session `id`, or undefined if `id` is undefined or the session does not exist. */
export async function findSession(
  client: Client,
  id: string | undefined,
): Promise<GetSessionResponse | undefined> {
  try {
    return id === undefined ? undefined : await client.session(id).get({ pageSize: 1 });
  } catch (error) {
    if ((error as MidturnError).reason === RefusalReason.SESSION_NOT_FOUND) return undefined;
    throw error;
  }
}

/** The options that describe a new session. */
export interface NewSessionOptions {
  readonly agent?: string;
  /** The path of a history file. */
  readonly import?: string;
  /** The id of the session to copy. */
  readonly fork?: string;
  /** The id of the message before which the copy ends. */
  readonly forkBefore?: string;
}

/** Opens session `id`, creating it if it does not exist. Without `id`, creates a new session. */
export async function openSession(
  client: Client,
  id: string | undefined,
  { agent: agentId, import: historyPath, fork, forkBefore }: NewSessionOptions,
): Promise<{ session: SessionHandle; isNew: boolean }> {
  if (forkBefore && !fork) throw new UserError("--fork-before requires --fork.");
  const history = historyPath
    ? await (await import("./history-file.js")).readHistoryFile(historyPath)
    : undefined;
  const forkFrom = fork ? { sessionId: fork, beforeMessageId: forkBefore } : undefined;
  const isNew = !(await findSession(client, id));
  // For an existing session, CreateSession verifies that it was created with these options.
  const needsCreateCall = isNew || agentId || history || forkFrom;
  const session =
    id && !needsCreateCall
      ? client.session(id)
      : await client.createSession({ id, agentId, history, forkFrom });
  return { session, isNew };
}

/** Sets the session's `title` metadata to the first line of `text`. Ignores errors, since not every host supports it. */
export async function setSessionTitle(session: SessionHandle, text: string): Promise<void> {
  const title = truncateLine(text.trim().split("\n", 1)[0] ?? "", 60);
  if (title)
    await session.update({ title }, { signal: AbortSignal.timeout(FIRST_CALL_TIMEOUT_MS) }).catch(() => {});
}

/** Formats the `midturn chat` command that reopens session `id`. */
export function formatChatCommand(id: string, { url, data }: ConnectOptions): string {
  const implicitUrl = process.env.MIDTURN_URL ?? defaultUrl;
  const options = [...(url === implicitUrl ? [] : ["--url", url]), ...(data ? ["--data", data] : [])];
  return quoteShellArguments(["midturn", "chat", ...options, ...(id.startsWith("-") ? ["--"] : []), id]);
}

function describeRootCause(error: unknown): string {
  const { cause, code, message, rawMessage } = error as NodeJS.ErrnoException & { rawMessage?: string };
  if (cause instanceof Error) return describeRootCause(cause);
  return typeof code === "string" ? code : (rawMessage ?? message);
}

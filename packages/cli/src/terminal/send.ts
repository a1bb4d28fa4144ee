import { randomUUID } from "node:crypto";
import { text as readAll } from "node:stream/consumers";
import {
  createTerminalEscaper,
  escapeForTerminal,
  escapeForTerminalLine,
  formatJsonLine,
  quoteShellArguments,
} from "@midturn/conformance/text";
import {
  type AnswerParts,
  type Client,
  type InputRequest,
  type MessageHandle,
  MessageState,
  type MidturnError,
  type Routing,
  type SessionHandle,
  type TurnResult,
  type Usage,
  type UserMessage,
} from "@midturn/sdk-client";
import { describeMessage } from "@midturn/sdk-client/labels";
import { decodeTextStream } from "../decode-text.js";
import { UserError } from "../user-error.js";
import { loadFile } from "./attach.js";
import { connectToHost, findSession, formatChatCommand, openSession, setSessionTitle } from "./connect.js";
import { ExitError, printDiagnostic, printWarning } from "./exit.js";
import { toJsonWithDefaults } from "./json.js";
import { formatOutputPart } from "./labels.js";
import { watchOpenRequests } from "./open-requests.js";
import { routingByMode, type SendingOptions, toExitError } from "./sending.js";
import { runWhileConnected } from "./watch.js";

/** The options of `midturn send`. */
export interface SendCommandOptions extends SendingOptions {
  readonly session?: string;
  readonly attach?: readonly string[];
  readonly fallback?: Routing["fallback"];
  readonly id?: string;
  readonly replaces?: string;
  readonly regenerate?: boolean;
  readonly wait: boolean;
  readonly json?: boolean;
}

/** The partial or final result of `midturn send`. `--json` prints it on success and on failure. */
interface SendResult {
  sessionId?: string;
  message?: UserMessage;
  answer?: string;
  finishReason?: string;
  usage?: Usage;
  parts?: AnswerParts;
  /** The open input request that caused the command to exit. */
  inputRequest?: InputRequest;
}

/** Runs `midturn send`. */
export async function runSend(textArguments: string[], options: SendCommandOptions): Promise<void> {
  const result: SendResult = {};
  let error: object | undefined;
  try {
    await sendAndWait(textArguments, options, result);
  } catch (cause) {
    const failure = toExitError(cause);
    const { kind = "refused", reason = "", turnEnded, userMessage } = cause as MidturnError;
    const failureCode = (turnEnded ?? userMessage)?.failure?.code;
    error = { kind, reason, failureCode, message: (failure as Error).message };
    throw failure;
  } finally {
    if (options.json) printJsonResult(result, error);
    else printTextResult(result, options);
  }
}

function printJsonResult({ parts, ...result }: SendResult, error: object | undefined): void {
  process.stdout.write(
    formatJsonLine({
      ...result,
      message: toJsonWithDefaults(result.message),
      usage: toJsonWithDefaults(result.usage),
      sources: parts?.sources.map(toJsonWithDefaults),
      files: parts?.files.map(toJsonWithDefaults),
      data: parts?.data.map(toJsonWithDefaults),
      inputRequest: toJsonWithDefaults(result.inputRequest),
      error,
    }),
  );
}

function printTextResult({ message, answer, parts }: SendResult, options: SendCommandOptions): void {
  if (answer) process.stdout.write(isStreamed(options) ? "\n" : `${escapeForTerminal(answer)}\n`);
  else if (message && !expectsAnswer(options))
    process.stdout.write(
      `${escapeForTerminalLine(message.id)}\t${escapeForTerminalLine(describeMessage(message).text)}\n`,
    );
  for (const part of parts ? [...parts.sources, ...parts.files, ...parts.data] : [])
    printDiagnostic(formatOutputPart(part));
}

// A context message starts no turn, so it may never be answered.
function expectsAnswer({ wait, mode }: SendCommandOptions): boolean {
  return wait && mode !== "context";
}

// Stream only to a terminal. A file or pipe must not retain the text of a discarded step.
function isStreamed({ json }: SendCommandOptions): boolean {
  return !json && process.stdout.isTTY;
}

async function sendAndWait(
  textArguments: string[],
  options: SendCommandOptions,
  result: SendResult,
): Promise<void> {
  const { id = randomUUID() } = options;
  if (options.id && !options.session) throw new UserError("--id needs --session: ids are per session.");
  if ((options.replaces || options.regenerate) && !(options.session || options.fork || options.import))
    throw new UserError("--replaces and --regenerate require --session, --fork or --import.");
  if (options.regenerate && textArguments.length > 0)
    throw new UserError("--regenerate takes no text. To resend other text, use only --replaces.");
  const client = await connectToHost(options);
  const { text, files } = options.regenerate
    ? { text: "", files: [] }
    : await readContent(client, textArguments, options);
  // A rewind of a missing session must fail without creating it.
  const { session, isNew } =
    options.session && (options.replaces || options.regenerate) && !options.fork && !options.import
      ? { session: client.session(options.session), isNew: false }
      : await openSession(client, options.session, options);
  result.sessionId = session.id;
  if (isNew && !options.session && !options.json) printDiagnostic(`New session ${session.id}`);
  if (isNew) await setSessionTitle(session, text);

  const routing = options.mode && routingByMode[options.mode];
  const { fallback, replaces, option: messageOptions } = options;
  const message = options.regenerate
    ? await session.regenerate(replaces, { id, options: messageOptions })
    : session.send([text.trim() && text, ...files], {
        ...routing,
        fallback,
        id,
        replaces,
        options: messageOptions,
      });
  result.message = await message.acknowledged().catch((error: MidturnError) => {
    if (error.kind !== "unknown") throw error;
    const retryOptions = quoteShellArguments(["--session", session.id, "--id", id]);
    throw new ExitError("unknown", `The host may or may not have the message. Retry with ${retryOptions}`);
  });
  if (expectsAnswer(options)) await readAnswer(session, message, options, result);
  // In these states delivered() rejects immediately, with the reason.
  else if (blockedStates.includes(result.message.state)) await message.delivered();
}

const blockedStates = [
  MessageState.HELD,
  MessageState.FAILED,
  MessageState.UNCONFIRMED,
  MessageState.WITHDRAWN,
];

async function readContent(client: Client, textArguments: string[], options: SendCommandOptions) {
  const { attach = [] } = options;
  const text = await readText(textArguments);
  if (!text.trim() && attach.length === 0)
    throw new UserError("There is nothing to send. Pass the text as arguments or on standard input.");
  return { text, files: attach.length > 0 ? await loadFiles(client, attach, options) : [] };
}

async function loadFiles(client: Client, paths: readonly string[], options: SendCommandOptions) {
  const existingSession = await findSession(client, options.session);
  const capabilities =
    existingSession?.capabilities ?? (await client.getCapabilities({ agentId: options.agent }));
  return paths.map((path) => loadFile(path, capabilities));
}

async function readText(textArguments: string[]): Promise<string> {
  const isPiped = textArguments.length === 0 && !process.stdin.isTTY;
  if (!isPiped && textArguments.join(" ") !== "-") return textArguments.join(" ");
  const text = await readAll(decodeTextStream(process.stdin, "standard input"));
  return text.replaceAll("\r\n", "\n").replace(/\n$/, "");
}

async function readAnswer(
  session: SessionHandle,
  message: MessageHandle,
  options: SendCommandOptions,
  result: SendResult,
): Promise<void> {
  const command = formatChatCommand(session.id, options);
  const openRequests = watchOpenRequests(session, new Set([message.id]), options.approvals, command);
  const escapeChunk = createTerminalEscaper();
  result.answer = "";

  function onDiscard(text: string) {
    result.answer = result.answer?.slice(0, -text.length);
    if (isStreamed(options))
      process.stdout.write("\n[The agent discarded that text, and is retrying the step.]\n");
  }

  function onEnd({ finishReason, usage, sources, files, data }: TurnResult) {
    Object.assign(result, { finishReason, usage, parts: { sources, files, data } });
  }

  async function printWarnings() {
    for await (const event of message.events()) printWarning(event);
  }

  async function readAnswerText() {
    for await (const text of message.text({ onDiscard, onEnd })) {
      result.answer += text;
      if (isStreamed(options)) process.stdout.write(escapeChunk(text));
    }
  }

  async function readTurn() {
    // `text()` throws every error that `events()` does.
    const warnings = printWarnings().catch(() => {});
    await readAnswerText().finally(() => warnings);
  }

  try {
    await runWhileConnected(session, options.retryFor, () =>
      Promise.race([readTurn(), openRequests.rejectWhenBlocked()]),
    );
  } catch (error) {
    if ((error as ExitError).kind === "input")
      result.inputRequest = session.view.getSnapshot().inputRequests[0];
    throw error;
  } finally {
    const signal = AbortSignal.timeout(5_000);
    if (options.json) result.message = await message.get({ signal }).catch(() => result.message);
  }
}

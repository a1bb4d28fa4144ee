import { homedir } from "node:os";
import { type Capabilities, MessageState, MidStreamBehavior, type UserMessage } from "@midturn/sdk-client";
import { describeSend } from "@midturn/sdk-client/labels";
import { UserError } from "../../user-error.js";
import { loadFile } from "../attach.js";
import { routingByMode } from "../sending.js";
import { answerApproval, getTargetTurnId, sendMessage, setMessageOption, stopTurn } from "./actions.js";
import { startEdit, startRewind } from "./editing.js";
import { answerField, declineRequest } from "./input-requests.js";
import { type ChatState, showNotification, toDraft, type WaitingMessage } from "./state.js";

/** A command that starts with a slash. */
export interface SlashCommand {
  readonly name: string;
  /** The argument syntax, as shown in the help. */
  readonly argumentSyntax: string;
  readonly description: string;
  /** Matches valid arguments. */
  readonly pattern: RegExp;
  /** Throws synchronously if the line should be restored to the editor. */
  run(chat: ChatState, argumentText: string, waitingMessages: WaitingMessage[]): unknown;
}

const anyArguments = /^/;
const noArguments = /^$/;
const requiredNumber = /^\d+$/;
const optionalNumber = /^\d*$/;

function defineCommand(
  usage: string,
  description: string,
  pattern: RegExp,
  run: SlashCommand["run"],
): SlashCommand {
  const [name = "", ...argumentSyntax] = usage.split(" ");
  return { name, argumentSyntax: argumentSyntax.join(" "), description, pattern, run };
}

/** All commands, in the order that the help lists them. */
export const slashCommands: readonly SlashCommand[] = [
  defineCommand("queue TEXT", "Run it after this turn (Tab)", anyArguments, (chat, text) =>
    sendMessage(chat, text, "queue"),
  ),
  defineCommand("steer TEXT", "Join this turn at its next step (Ctrl+S)", anyArguments, (chat, text) =>
    sendMessage(chat, text, "steer"),
  ),
  defineCommand("now TEXT", "Steer now, aborting the response (Ctrl+G)", anyArguments, (chat, text) =>
    sendMessage(chat, text, "steer-now"),
  ),
  defineCommand("interrupt TEXT", "Stop and send (Ctrl+X)", anyArguments, (chat, text) =>
    sendMessage(chat, text, "interrupt"),
  ),
  defineCommand(
    "collect TEXT",
    "Queue it to share a turn with adjacent collected messages",
    anyArguments,
    (chat, text) => sendMessage(chat, text, "collect"),
  ),
  defineCommand("context TEXT", "Add information without starting a turn", anyArguments, (chat, text) =>
    sendMessage(chat, text, "context"),
  ),
  defineCommand(
    "stop [gently]",
    "Stop, and hold the queue (Esc); gently: after this step",
    /^(gently)?$/,
    (chat, modifier) => stopTurn(chat, modifier !== ""),
  ),
  defineCommand(
    "edit [N]",
    "Edit message N, or the last; it is held meanwhile",
    optionalNumber,
    (chat, messageNumber, waitingMessages) =>
      startEdit(chat, findWaitingMessage(waitingMessages, messageNumber)),
  ),
  defineCommand("remove N|all", "Withdraw it; Up restores its text", /^(\d+|all)$/, removeMessages),
  defineCommand(
    "move N [M|last]",
    "Move it to the front, before M, or to the back",
    /^\d+(\s+(\d+|last))?$/,
    moveMessage,
  ),
  defineCommand("send N", "Send it now: steer, or else stop and send", requiredNumber, sendNow),
  defineCommand(
    "hold [N]",
    "Hold it, or the whole queue",
    optionalNumber,
    ({ session }, messageNumber, waitingMessages) =>
      messageNumber
        ? session.message(findStoredMessage(waitingMessages, messageNumber)).hold()
        : session.updateQueue("hold"),
  ),
  defineCommand(
    "release [N]",
    "Release it, or all held messages",
    optionalNumber,
    ({ session }, messageNumber, waitingMessages) =>
      messageNumber
        ? session.message(findStoredMessage(waitingMessages, messageNumber)).release()
        : session.updateQueue("release"),
  ),
  defineCommand("retry [N]", "Retry a failed message", optionalNumber, retryMessage),
  defineCommand(
    "rewind [N]",
    "Edit and resend the last, or Nth last, delivered message",
    optionalNumber,
    (chat, offsetFromEnd) => startRewind(chat, Number(offsetFromEnd || 1)),
  ),
  defineCommand("regenerate", "Replace the last answer with a new one", noArguments, (chat) =>
    chat.session.regenerate(undefined, { options: chat.options }),
  ),
  defineCommand("list", "Show every waiting message in full", noArguments, (chat) =>
    Object.assign(chat, { panel: "list" }),
  ),
  defineCommand("attach FILE", "Attach a file to the next message", /./, attachFile),
  defineCommand("detach", "Remove the attached files", noArguments, (chat) =>
    Object.assign(chat, { files: [] }),
  ),
  defineCommand("approve", "Approve the tool call", noArguments, (chat) => answerApproval(chat, true, "")),
  defineCommand(
    "deny [NOTE]",
    "Deny the tool call; the model receives the note",
    anyArguments,
    (chat, note) => answerApproval(chat, false, note),
  ),
  defineCommand("answer [VALUE]", "Answer the input request, one field at a time", anyArguments, answerField),
  defineCommand("decline [NOTE]", "Decline the input request", anyArguments, declineRequest),
  defineCommand(
    "option [NAME VALUE]",
    "Choose a message option, or list them",
    anyArguments,
    setMessageOption,
  ),
  defineCommand(
    "setting queue|steer|default",
    "Set what Enter does, for all of this agent's sessions",
    /^(queue|steer|default)$/,
    updateAgentSetting,
  ),
  defineCommand("help", "Show the keys and commands", noArguments, (chat) =>
    Object.assign(chat, { panel: "help" }),
  ),
  defineCommand("quit", "Exit; the agent keeps running (Ctrl+D)", noArguments, (chat) => chat.quit()),
];

/** Parses `line` into a command and its arguments. Returns undefined for other text, such as `/usr/bin`. */
export function parseCommand(line: string): { command: SlashCommand; argumentText: string } | undefined {
  const [commandPrefix, name] = /^\/([a-z]+)(?:\s+|$)/.exec(line) ?? [];
  if (!commandPrefix) return undefined;
  const command = slashCommands.find((candidate) => candidate.name === name);
  if (!command) throw new UserError(`There is no /${name}. See /help, or start with // to send it as text.`);
  const argumentText = line.slice(commandPrefix.length).trimEnd();
  if (!command.pattern.test(argumentText))
    throw new UserError(`Expected /${name} ${command.argumentSyntax}`.trimEnd());
  return { command, argumentText };
}

/** Returns the commands that `line` is a prefix of, or the one that it names. */
export function matchCommands(line: string): SlashCommand[] {
  const [, name, space] = /^\/([a-z]*)(\s|$)/.exec(line) ?? [];
  if (name === undefined) return [];
  return slashCommands.filter((candidate) =>
    space ? candidate.name === name : candidate.name.startsWith(name),
  );
}

function findWaitingMessage(waitingMessages: WaitingMessage[], messageNumber: string): WaitingMessage {
  const message = messageNumber
    ? waitingMessages.find(({ number }) => number === Number(messageNumber))
    : waitingMessages.at(-1);
  if (!message)
    throw new UserError(
      messageNumber ? `Message ${messageNumber} is not waiting.` : "There is no such message.",
    );
  return message;
}

function findStoredMessage(waitingMessages: WaitingMessage[], messageNumber: string): UserMessage {
  const { message } = findWaitingMessage(waitingMessages, messageNumber);
  if (!message) throw new UserError(`Message ${messageNumber} has not reached the host.`);
  return message;
}

function removeMessages(
  { session, editor }: ChatState,
  messageNumber: string,
  waitingMessages: WaitingMessage[],
): unknown {
  const removals = (
    messageNumber === "all" ? waitingMessages : [findWaitingMessage(waitingMessages, messageNumber)]
  ).map(({ id, content, outboxEntry }) => {
    editor.addToHistory(toDraft(content).text);
    return outboxEntry?.error?.kind === "refused"
      ? session.message(id).dismiss()
      : session.message(id).withdraw();
  });
  return Promise.all(removals);
}

function moveMessage(
  { session }: ChatState,
  argumentText: string,
  waitingMessages: WaitingMessage[],
): unknown {
  const [messageNumber = "", position] = argumentText.split(/\s+/);
  const message = findStoredMessage(waitingMessages, messageNumber);
  const getQueueSegment = (other?: UserMessage) =>
    other?.state === MessageState.STEERING ? "steering" : other?.group;
  const firstInSegment = waitingMessages.find(
    (other) => getQueueSegment(other.message) === getQueueSegment(message),
  )?.message;
  const successor =
    position === "last"
      ? undefined
      : position
        ? findStoredMessage(waitingMessages, position)
        : firstInSegment;
  if (successor && getQueueSegment(successor) !== getQueueSegment(message))
    throw new UserError("A message can move only within its group. /send N sends it now.");
  return successor === message ? undefined : session.message(message).move(successor?.id);
}

function sendNow(chat: ChatState, messageNumber: string, waitingMessages: WaitingMessage[]): unknown {
  const message = findStoredMessage(waitingMessages, messageNumber);
  const { files } = toDraft(message.content);
  const { capabilities, turn } = chat.session.view.getSnapshot();
  const context = { capabilities, turn, mediaTypes: files.map(({ mediaType }) => mediaType) };
  const shouldInterrupt =
    describeSend(context, "steer_now").effect === "queue" &&
    describeSend(context, "interrupt").effect === "interrupt";
  const { mode = "steer", timing } = routingByMode[shouldInterrupt ? "interrupt" : "steer-now"];
  return chat.session.message(message).changeMode(mode, { timing, turnId: getTargetTurnId(chat) });
}

function retryMessage(
  { session }: ChatState,
  messageNumber: string,
  waitingMessages: WaitingMessage[],
): unknown {
  const hasFailed = ({ message, outboxEntry }: WaitingMessage) =>
    message
      ? message.failure || [MessageState.FAILED, MessageState.UNCONFIRMED].includes(message.state)
      : outboxEntry.status === "failed";
  const { id, message } = findWaitingMessage(
    messageNumber ? waitingMessages : waitingMessages.filter(hasFailed),
    messageNumber,
  );
  return message ? session.message(message).release() : session.message(id).retry();
}

function attachFile(chat: ChatState, argumentText: string): void {
  // Accept the quoting and escaping that terminals apply to a dropped file's path.
  const unescaped = process.platform === "win32" ? argumentText : argumentText.replace(/\\(.)/g, "$1");
  const path = /^(["'])(.*)\1$/.exec(argumentText)?.[2] ?? unescaped.replace(/^~(?=\/)/, homedir);
  const file = loadFile(path, chat.session.view.getSnapshot().capabilities as Capabilities);
  chat.files = [...chat.files, { ...file, part: file }];
}

async function updateAgentSetting(chat: ChatState, value: string): Promise<void> {
  const agentId = chat.session.view.getSnapshot().session?.agentId ?? "";
  const midStreamBehavior = value as "queue" | "steer" | "default";
  chat.behavior = (await chat.client.updateAgent(agentId, { midStreamBehavior })).midStreamBehavior;
  const behaviorName = chat.behavior === MidStreamBehavior.STEER ? "steer" : "queue";
  showNotification(
    chat,
    `The setting of ${agentId} is now "${behaviorName}", in all of its sessions.`,
    "done",
  );
}

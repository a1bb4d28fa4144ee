import { MessageState, type SessionSnapshot } from "@midturn/sdk-client";
import { describeTurn, type StatusLabel } from "@midturn/sdk-client/labels";
import stringWidth from "string-width";
import { formatFileLabel } from "../labels.js";
import { truncateLine } from "../truncate.js";
import { previewSend, type SendMode } from "./actions.js";
import { renderConversation } from "./conversation.js";
import { renderInputRequest } from "./input-requests.js";
import { renderHelp, renderMessageList, renderQueue } from "./panels.js";
import type { Frame } from "./screen.js";
import type { Scroller } from "./scroller.js";
import { matchCommands } from "./slash-commands.js";
import type { ChatState } from "./state.js";
import { applyStyle } from "./style.js";
import { wrapText } from "./wrap.js";

const welcomeText =
  "Type a message. The input stays enabled while the agent works, so you can steer it or queue the next message.";
const sendModeKeys: [key: string, mode: SendMode][] = [
  ["Tab", "queue"],
  ["^S", "steer"],
  ["^G", "steer-now"],
  ["^X", "interrupt"],
];

/** Lays out the screen. From the top: title, conversation, status, queue, editor and key hints. */
export function renderFrame(chat: ChatState, scroller: Scroller, columns: number, height: number): Frame {
  const snapshot = chat.session.view.getSnapshot();
  const width = Math.max(columns, 12);
  const maxPanelHeight = Math.max(1, Math.floor(height / 3));
  const separator = applyStyle("dim", "─".repeat(width));

  // Two columns are for the prompt, and one is for the cursor.
  const editorLayout = chat.editor.computeLayout(width - 3, maxPanelHeight);
  const editorRows = editorLayout.rows.map(
    (row, index) => `${applyStyle("user", index > 0 ? " " : editorLayout.isScrolled ? "⋮" : "›")} ${row}`,
  );
  const queueRows = chat.panel === "list" ? [] : renderQueue(chat, width, maxPanelHeight);
  const fileRows =
    chat.files.length > 0
      ? [applyStyle("active", truncateLine(chat.files.map(formatFileLabel).join(" "), width))]
      : [];
  const rowsAboveEditor = [...queueRows, ...(queueRows.length > 0 ? [separator] : []), ...fileRows];
  const rowsBelowEditor = [separator, ...renderHints(chat, snapshot, width)].slice(
    0,
    Math.max(0, height - editorRows.length),
  );

  const bodyHeight = Math.max(
    0,
    height - 2 - rowsAboveEditor.length - editorRows.length - rowsBelowEditor.length,
  );
  const body = scroller.getVisibleRows(chat.panel, renderBody(chat, snapshot, width), bodyHeight);
  const status = renderStatus(chat, snapshot, scroller.countRowsBelow(), width);
  const rows = [
    renderTitle(chat, snapshot, width),
    ...body,
    status,
    ...rowsAboveEditor,
    ...editorRows,
    ...rowsBelowEditor,
  ].slice(-height);
  const row = rows.length - rowsBelowEditor.length - editorRows.length + editorLayout.row;
  return { rows, cursor: { row, column: 2 + editorLayout.column } };
}

function renderBody(chat: ChatState, snapshot: SessionSnapshot, width: number): string[][] {
  if (chat.panel) return [chat.panel === "help" ? renderHelp(width) : renderMessageList(chat, width)];
  const blocks = renderConversation(snapshot, chat.takenAfterStep, width);
  const [inputRequest] = snapshot.inputRequests;
  if (inputRequest) blocks.push(renderInputRequest(chat, inputRequest, width));
  if (blocks.length > 0) return [[snapshot.hasOlder ? applyStyle("dim", "  …") : ""], ...blocks];
  return [["", ...wrapText(welcomeText, width - 2).map((row) => `  ${applyStyle("dim", row)}`)]];
}

function renderTitle({ options }: ChatState, { session }: SessionSnapshot, width: number): string {
  const optionLabels = Object.entries(options).map(([name, value]) => ` · ${name} ${value}`);
  const details = ` · ${session?.agentId}${optionLabels.join("")} · ${session?.metadata.title || session?.id}`;
  return applyStyle("bold", "midturn") + applyStyle("dim", truncateLine(details, width - 7));
}

function renderStatus(chat: ChatState, snapshot: SessionSnapshot, rowsBelow: number, width: number): string {
  const { text, tone, hint } = getStatus(snapshot);
  const statusText = truncateLine(text, width - 4);
  const hints = [
    rowsBelow > 0 ? `${rowsBelow} more below: PgDn` : "",
    chat.panel ? "Esc closes this" : chat.edit ? "" : hint,
  ];
  const remainingWidth = width - 4 - stringWidth(statusText);
  const hintText =
    hints.some(Boolean) && remainingWidth > 8
      ? truncateLine(` · ${hints.filter(Boolean).join(" · ")}`, remainingWidth)
      : "";
  const separatorLine = "─".repeat(Math.max(0, remainingWidth - stringWidth(hintText)));
  return `${applyStyle("dim", "──")} ${applyStyle(tone, statusText)}${applyStyle("dim", `${hintText} ${separatorLine}`)}`;
}

function getStatus(snapshot: SessionSnapshot): Pick<StatusLabel, "text" | "tone"> & { hint: string } {
  const { connection, error, turn, approvals, queue } = snapshot;
  if (connection === "failed") return { text: `disconnected: ${error?.message}`, tone: "error", hint: "" };
  if (connection === "connecting") return { text: "loading…", tone: "waiting", hint: "" };
  if (connection !== "live")
    return { text: "reconnecting…", tone: "error", hint: "messages wait in the outbox" };
  const status = describeTurn(turn);
  const [approval] = approvals;
  if (approval) {
    const positionText = approvals.length > 1 ? ` (first of ${approvals.length})` : "";
    return {
      ...status,
      text: `${approval.call?.name} ${status.text}${positionText}`,
      hint: "/approve or /deny",
    };
  }
  if (snapshot.inputRequests.length > 0) return { ...status, hint: "/answer or /decline" };
  if (turn) return { ...status, hint: turn.stopping?.graceful === false ? "" : "Esc stops" };
  if (queue.some(({ state }) => state === MessageState.HELD))
    return { ...status, hint: "/release runs held messages" };
  const canRetry = queue.some(
    ({ state }) => state === MessageState.FAILED || state === MessageState.UNCONFIRMED,
  );
  return { ...status, hint: canRetry ? "/retry tries again" : "" };
}

/** Renders the hint for Enter, and below it the notification or else the hints for the other keys. */
function renderHints(chat: ChatState, snapshot: SessionSnapshot, width: number): string[] {
  const [enterHint, otherHints] = getHints(chat, snapshot);
  const { notification } = chat;
  const secondaryRows = notification
    ? wrapText(notification.text, width)
        .slice(0, 4)
        .map((row) => applyStyle(notification.tone, row))
    : [applyStyle("dim", truncateLine(otherHints, width))];
  return [
    `${applyStyle("bold", "Enter")} ${applyStyle("active", truncateLine(enterHint, width - 6))}`,
    ...secondaryRows,
  ];
}

function getHints(
  chat: ChatState,
  { turn, queue, connection }: SessionSnapshot,
): [enter: string, otherHints: string] {
  if (chat.edit?.message.state === MessageState.DELIVERED)
    return ["resend: removes that message and all that follows it", "Esc cancel"];
  if (chat.edit) return [`save message ${chat.messageNumbers.get(chat.edit.message.id) ?? ""}`, "Esc cancel"];
  const line = chat.editor.getText();
  const commands = matchCommands(line);
  const matchedCommand = commands.find(({ name }) => line.startsWith(`/${name}`));
  if (matchedCommand)
    return [`run /${matchedCommand.name} ${matchedCommand.argumentSyntax}`, matchedCommand.description];
  if (commands.length > 0)
    return ["run a command (Tab completes it)", commands.map(({ name }) => `/${name}`).join(" ")];

  const enterPreview = previewSend(chat, chat.mode);
  const listedEffects = new Set(["refused", enterPreview.effect]);
  const keyHints = sendModeKeys.flatMap(([key, mode]) => {
    const { effect, label } = previewSend(chat, mode);
    if (listedEffects.has(effect)) return [];
    listedEffects.add(effect);
    return `${key} ${label}`;
  });
  const generalHints = queue.length > 0 ? ["/edit /remove /move /send"] : ["Alt+Enter new line", "^D exit"];
  const text = connection === "reconnecting" ? "send: delivered after reconnecting" : enterPreview.text;
  return [text, [...(turn ? keyHints : generalHints), "/help"].join(" · ")];
}

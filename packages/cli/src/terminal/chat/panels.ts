import type { Turn } from "@midturn/sdk-client";
import { describeMessage, describeOutboxEntry, type StatusLabel } from "@midturn/sdk-client/labels";
import stringWidth from "string-width";
import { describeOrigin, formatContent } from "../labels.js";
import { truncateLine } from "../truncate.js";
import { slashCommands } from "./slash-commands.js";
import { type ChatState, listWaitingMessages, type WaitingMessage } from "./state.js";
import { applyStyle } from "./style.js";
import { wrapText } from "./wrap.js";

const keyHelp = [
  ["Enter", "Send, as shown below the input"],
  ["Alt+Enter, Ctrl+J", "Insert a newline"],
  ["Up, Down", "Navigate the input history"],
  ["PgUp, PgDn", "Scroll"],
  ["Ctrl+C", "Clear the input (Up restores it), or exit"],
];

/** Renders the help panel. */
export function renderHelp(width: number): string[] {
  const commands = slashCommands.map(({ name, argumentSyntax, description }) => [
    `/${name} ${argumentSyntax}`.trimEnd(),
    description,
  ]);
  return [...keyHelp, ...commands].flatMap(([name = "", description = ""]) => {
    const indent = width < 60 ? 4 : 20;
    const [firstRow, ...otherRows] = wrapText(description, width - indent).map(
      (row) => " ".repeat(indent) + row,
    );
    const label = applyStyle("bold", truncateLine(name, width));
    return name.length < indent
      ? [label + firstRow?.slice(name.length), ...otherRows]
      : [label, `${firstRow}`, ...otherRows];
  });
}

/** Renders every waiting message, without truncation. */
export function renderMessageList(chat: ChatState, width: number): string[] {
  const { turn } = chat.session.view.getSnapshot();
  const rows = listWaitingMessages(chat).flatMap((item) => {
    const { text, tone } = getMessageStatus(chat, item, turn);
    const headerRows = wrapText(`${item.number} ${text}`, width).map((row) => applyStyle(tone, row));
    return [...headerRows, ...wrapText(formatContent(item.content), width - 2).map((row) => `  ${row}`), ""];
  });
  return rows.length > 0 ? rows : [applyStyle("dim", "Nothing is waiting.")];
}

/** Renders the waiting messages and their states, in at most `height` rows. */
export function renderQueue(chat: ChatState, width: number, height: number): string[] {
  const { turn, session } = chat.session.view.getSnapshot();
  const waitingMessages = listWaitingMessages(chat);
  const digitCount = `${Math.max(0, ...waitingMessages.map(({ number }) => number))}`.length;
  const rows: string[] = [];
  for (const [index, item] of waitingMessages.entries()) {
    const { text, tone } = getMessageStatus(chat, item, turn);
    const numberPrefix = `${applyStyle("bold", `${item.number}`.padStart(digitCount))} `;
    const availableWidth = width - digitCount - 1;
    const origin = item.message && describeOrigin(item.message, session?.owner);
    const content = `${origin ? `(${origin}) ` : ""}${formatContent(item.content)}`;
    const inlineWidth = availableWidth - stringWidth(text) - 2;
    const preview = truncateLine(content, availableWidth);
    const fitsInline = inlineWidth >= Math.min(24, stringWidth(preview));
    const contentPreview = fitsInline ? truncateLine(content, inlineWidth) : preview;
    const itemRows = fitsInline
      ? [
          numberPrefix +
            contentPreview +
            " ".repeat(inlineWidth - stringWidth(contentPreview) + 2) +
            applyStyle(tone, truncateLine(text, availableWidth)),
        ]
      : [
          numberPrefix + contentPreview,
          ...wrapText(text, availableWidth)
            .slice(0, 3)
            .map((row) => " ".repeat(digitCount + 1) + applyStyle(tone, row)),
        ];
    const remainingCount = waitingMessages.length - index - 1;
    if (rows.length + itemRows.length + Math.min(remainingCount, 1) > height) {
      const unsentCount = waitingMessages
        .slice(index)
        .filter((other) => other.outboxEntry?.status === "failed").length;
      const overflowText = `… ${remainingCount + 1} more${unsentCount ? `, ${unsentCount} not sent` : ""}: /list`;
      return [...rows, applyStyle(unsentCount ? "error" : "dim", truncateLine(overflowText, width))];
    }
    rows.push(...itemRows);
  }
  return rows;
}

function getMessageStatus(
  { edit }: ChatState,
  { id, message, outboxEntry }: WaitingMessage,
  turn: Turn | undefined,
): Pick<StatusLabel, "text" | "tone"> {
  if (edit?.message.id === id && message?.reason)
    return { text: "held: you are editing it", tone: "attention" };
  return message ? describeMessage(message, turn) : describeOutboxEntry(outboxEntry);
}

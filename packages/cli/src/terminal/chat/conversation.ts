import {
  type DataPart,
  getAnswerParts,
  MessageState,
  Mode,
  type SessionSnapshot,
  type Step,
  StepOutcome,
  type ToolCall,
  ToolOutcome,
  type ToolProgress,
  type TranscriptEntry,
  TurnEndReason,
  type UserMessage,
} from "@midturn/sdk-client";
import {
  describeMessage,
  describeProgress,
  describeToolOutcome,
  describeTurnEnd,
  findPreviousEntry,
  isTruncated,
} from "@midturn/sdk-client/labels";
import stringWidth from "string-width";
import { describeOrigin, formatContent, formatOutputPart, formatToolOutput, isSteer } from "../labels.js";
import { truncateLine } from "../truncate.js";
import { applyStyle, type Style } from "./style.js";
import { wrapText } from "./wrap.js";

const MAX_OUTPUT_ROWS = 3;
const renderCache = new WeakMap<TranscriptEntry, { key: string; rows: string[] }>();

/** The state that rendering needs, besides the entry itself. */
interface RenderContext {
  readonly width: number;
  /** The session's owner, whose messages show no sender. */
  readonly owner: string | undefined;
  /** The data parts that no later part of their turn updates. */
  readonly currentData: ReadonlySet<DataPart>;
  /** Set for the step in progress: the status of each tool call that waits for a user, by call id. */
  readonly waitingCalls?: ReadonlyMap<string | undefined, "needs approval" | "needs input">;
  readonly toolProgress?: ReadonlyMap<string, ToolProgress>;
}

/** Wraps `text` beside a gutter marker. Text never enters the gutter, so it cannot imitate another author's marker. */
function renderWithMarker(marker: string, text: string, width: number, style: Style = "plain"): string[] {
  return wrapText(text, width - 2).map(
    (row, index) => `${index === 0 ? marker : " "} ${applyStyle(style, row)}`,
  );
}

/**
 * Renders the conversation as blocks of rows, in the order that the model received it. A message with no
 * receipt yet follows the step that `takenAfterStep` records, or else precedes the current step.
 */
export function renderConversation(
  snapshot: SessionSnapshot,
  takenAfterStep: ReadonlyMap<string, number>,
  width: number,
): string[][] {
  const { session, transcript, turn, queue, approvals, inputRequests, toolProgress } = snapshot;
  const context = { width, owner: session?.owner, currentData: findCurrentData(snapshot) };
  const blocks: string[][] = [];
  let unconfirmedMessages = queue.filter(({ state }) => state === MessageState.PROCESSING);
  const startsTurn = (id: string) => turn?.messageIds.includes(id);

  function addUnconfirmedMessagesBeforeStep(step: number) {
    const lastFinishedStep = (turn?.stepCount ?? 0) - (turn?.step ? 1 : 0);
    const precedingMessages = unconfirmedMessages.filter(
      ({ id }) => (startsTurn(id) ? 0 : (takenAfterStep.get(id) ?? lastFinishedStep)) < step,
    );
    unconfirmedMessages = unconfirmedMessages.filter((message) => !precedingMessages.includes(message));
    for (const message of precedingMessages)
      blocks.push(
        renderMessage(
          message,
          `${startsTurn(message.id) || message.mode === Mode.CONTEXT ? "" : "steer, "}not yet confirmed`,
          context,
        ),
      );
  }

  transcript.forEach((transcriptEntry, index) => {
    if (transcriptEntry.turnId === turn?.id && transcriptEntry.entry.case === "step")
      addUnconfirmedMessagesBeforeStep(transcriptEntry.entry.value.number);
    const cached = renderCache.get(transcriptEntry);
    const { entry } = transcriptEntry;
    const visibleDataCount =
      entry.case === "step"
        ? entry.value.parts.filter(({ part }) => part.case === "data" && context.currentData.has(part.value))
            .length
        : 0;
    const key = `${width} ${visibleDataCount}`;
    const rows =
      cached?.key === key
        ? cached.rows
        : renderEntry(transcriptEntry, findPreviousEntry(transcript, index), context);
    if (rows !== cached?.rows) renderCache.set(transcriptEntry, { key, rows });
    blocks.push(rows);
  });
  if (turn?.step) {
    addUnconfirmedMessagesBeforeStep(turn.step.number);
    const waitingCalls = new Map([
      ...inputRequests.map(({ call }) => [call?.id, "needs input"] as const),
      ...approvals.map(({ call }) => [call?.id, "needs approval"] as const),
    ]);
    blocks.push(renderStep(turn.step, { ...context, waitingCalls, toolProgress }));
  }
  addUnconfirmedMessagesBeforeStep(Infinity);
  return blocks;
}

function findCurrentData({ transcript, turn }: SessionSnapshot): Set<DataPart> {
  const steps = [
    ...transcript.flatMap(({ turnId, entry }) =>
      entry.case === "step" ? { turnId, step: entry.value } : [],
    ),
    ...(turn?.step ? [{ turnId: turn.id, step: turn.step }] : []),
  ].filter(({ step }) => step.parts.some(({ part }) => part.case === "data"));
  const turns = [...Map.groupBy(steps, ({ turnId }) => turnId).values()];
  return new Set(
    turns.flatMap((turnSteps) => getAnswerParts(turnSteps.flatMap(({ step }) => step.parts)).data),
  );
}

function renderEntry(
  transcriptEntry: TranscriptEntry,
  previousEntry: TranscriptEntry | undefined,
  context: RenderContext,
): string[] {
  const { width } = context;
  const { entry } = transcriptEntry;
  if (entry.case === "message") {
    const { detail, text } = describeMessage(entry.value);
    return renderMessage(
      entry.value,
      isSteer(transcriptEntry, previousEntry) ? "steered here" : detail && text,
      context,
    );
  }
  if (entry.case === "step") return renderStep(entry.value, context);
  if (entry.case === "contextCompacted") {
    const { summary } = entry.value;
    return [applyStyle("dim", truncateLine(`≡ context compacted${summary && `: ${summary}`}`, width)), ""];
  }
  if (entry.case !== "turnEnded" || entry.value.reason === TurnEndReason.COMPLETED) return [];
  const { text, tone } = describeTurnEnd(entry.value);
  return [...renderWithMarker(applyStyle(tone, "■"), text, width, tone), ""];
}

function renderMessage(message: UserMessage, status: string, { width, owner }: RenderContext): string[] {
  const note = [describeOrigin(message, owner), status].filter(Boolean).join(", ");
  const marker = applyStyle("user", "▌");
  const rows = wrapText(formatContent(message.content), width - 2).map((row) => applyStyle("bold", row));
  const notes = note ? wrapText(`↳ ${note}`, width - 2).map((row) => applyStyle("active", row)) : [];
  return [...[...rows, ...notes].map((row) => `${marker} ${row}`), ""];
}

function renderStep(step: Step, context: RenderContext): string[] {
  const { width, currentData } = context;
  const isLive = step.outcome === StepOutcome.UNSPECIFIED;
  const isPartial = step.outcome === StepOutcome.CUT || isTruncated(step);
  return step.parts.flatMap(({ part }, index) => {
    const isLast = index === step.parts.length - 1;
    if (part.case === "toolCall") return [...renderToolCall(part.value, step, context), ""];
    if (
      part.case === "source" ||
      part.case === "file" ||
      (part.case === "data" && currentData.has(part.value))
    )
      return [
        ...renderWithMarker(applyStyle("dim", "◆"), formatOutputPart(part.value), width, "dim").slice(
          0,
          MAX_OUTPUT_ROWS,
        ),
        "",
      ];
    const text = typeof part.value === "string" && part.value.trimEnd();
    if (!text) return [];
    if (part.case === "reasoning") {
      const rows = renderWithMarker(" ", text, width, "dim");
      return [applyStyle("dim", "∴ thinking"), ...(isLive && isLast ? rows.slice(-MAX_OUTPUT_ROWS) : []), ""];
    }
    return [...renderWithMarker(" ", isLast && isPartial ? `${text}…` : text, width), ""];
  });
}

function renderToolCall(call: ToolCall, { results }: Step, context: RenderContext): string[] {
  const { width, waitingCalls, toolProgress } = context;
  const waitingStatus = waitingCalls?.get(call.id);
  const needsApproval = waitingStatus === "needs approval";
  const result = results.find(({ callId }) => callId === call.id);
  const status = describeToolOutcome(result?.outcome);
  const fitsFullStatus = stringWidth(call.name) + status.text.length + 4 <= width;
  const text = waitingStatus ?? (fitsFullStatus ? status.text : status.label);
  const tone = waitingStatus ? "attention" : status.tone;
  const name = truncateLine(call.name, Math.max(2, width - 4 - text.length));
  const remainingWidth = width - 5 - stringWidth(name) - text.length;
  const summary =
    needsApproval || call.arguments === "{}" || remainingWidth < 8
      ? ""
      : ` ${truncateLine(call.arguments, remainingWidth)}`;
  const header = `${applyStyle(tone, "●")} ${applyStyle("bold", name)}${applyStyle("dim", summary)}  ${applyStyle(tone, text)}`;
  const indentRow = (row: string, style: Style) => `  ${applyStyle("dim", "│")} ${applyStyle(style, row)}`;
  // Never truncate the arguments of a call that awaits approval.
  if (needsApproval)
    return [header, ...wrapText(call.arguments, width - 4).map((row) => indentRow(row, "plain"))];

  const hasRun = result?.outcome === ToolOutcome.OK || result?.outcome === ToolOutcome.ERROR;
  const progress = toolProgress?.get(call.id);
  const output = hasRun ? formatToolOutput(result) : progress ? describeProgress(progress) : "";
  const lines = output.trim() ? output.trimEnd().split(/\r?\n/) : [];
  const visibleLines = lines.slice(0, lines.length > MAX_OUTPUT_ROWS + 1 ? MAX_OUTPUT_ROWS : undefined);
  const overflowLines =
    lines.length > visibleLines.length ? [`… ${lines.length - visibleLines.length} more lines`] : [];
  return [
    header,
    ...[...visibleLines, ...overflowLines].map((line) => indentRow(truncateLine(line, width - 4), "dim")),
  ];
}

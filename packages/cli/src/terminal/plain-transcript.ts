import { createTerminalEscaper, escapeForTerminal, escapeForTerminalLine } from "@midturn/conformance/text";
import {
  isChangeable,
  Mode,
  type SessionHandle,
  type SessionSnapshot,
  TurnEndReason,
  type UserMessage,
} from "@midturn/sdk-client";
import {
  describeInputRequest,
  describeMessage,
  describeProgress,
  describeToolOutcome,
  describeTurnEnd,
} from "@midturn/sdk-client/labels";
import { createUpdateTracker, type Update } from "@midturn/sdk-client/updates";
import { printWarning } from "./exit.js";
import { describeOrigin, formatContent, formatOutputPart, formatToolOutput } from "./labels.js";
import { truncateLine } from "./truncate.js";

const PREVIEW_COLUMNS = 200;

/**
 * Prints a session to stdout as plain text, as it changes. With `includeHistory`, first prints the entries
 * that the view has loaded. `end` terminates the last line and unsubscribes.
 */
export function printTranscript(
  { view }: SessionHandle,
  { includeHistory }: { includeHistory: boolean },
): { end(): void } {
  const initialSnapshot = view.getSnapshot();
  const getUpdates = createUpdateTracker();
  const progressMessages = new Map<string, string>();
  let escapeChunk = createTerminalEscaper();
  let isMidLine = false;
  let textPartId: string | undefined;
  let printedStepId: string | undefined;
  let agentTurnId: string | undefined;

  function writeOutput(text: string) {
    if (!text) return;
    process.stdout.write(text);
    isMidLine = !text.endsWith("\n");
  }

  function endLine() {
    escapeChunk = createTerminalEscaper();
    if (isMidLine) writeOutput("\n");
  }

  function printLine(text: string) {
    endLine();
    writeOutput(`${text}\n`);
  }

  function printUpdate(update: Update) {
    if (update.type === "text") {
      if (update.partId !== textPartId) endLine();
      textPartId = update.partId;
      printedStepId = update.stepId;
      return writeOutput(escapeChunk(update.text));
    }
    if (update.type === "stepDiscarded" && update.stepId !== printedStepId) return;
    if (update.type === "toolProgress") {
      // A counter can change many times a second, so print a report only if its message has changed.
      if (progressMessages.get(update.toolCallId) === update.progress.message) return;
      progressMessages.set(update.toolCallId, update.progress.message);
    }
    const text = formatUpdate(update, initialSnapshot.session?.owner);
    if (text === undefined) return;
    if ("stepId" in update) printedStepId = update.stepId;
    printLine(text);
  }

  function printSnapshot(snapshot: SessionSnapshot) {
    const { turn } = snapshot;
    for (const update of getUpdates(snapshot)) {
      if (
        turn?.messageIds.length === 0 &&
        turn.id !== agentTurnId &&
        "turnId" in update &&
        update.turnId === turn.id
      ) {
        agentTurnId = turn.id;
        printLine("[The agent started a turn.]");
      }
      printUpdate(update);
    }
  }

  if (!includeHistory) getUpdates({ ...initialSnapshot, turn: undefined });
  printSnapshot(initialSnapshot);
  const unsubscribe = view.subscribe(printSnapshot);
  const unsubscribeWarnings = view.onEvent(printWarning);
  return {
    end() {
      unsubscribe();
      unsubscribeWarnings();
      endLine();
    },
  };
}

/** Formats an update as escaped lines. Returns undefined for one that is not printed as lines. */
function formatUpdate(update: Update, owner: string | undefined): string | undefined {
  switch (update.type) {
    case "message":
      return formatMessage(update.message, update.isSteer, owner);
    case "queueStatus": {
      const { message } = update;
      const needsStatusLine = isChangeable(message) && (message.reason || message.fallbackReason);
      return needsStatusLine
        ? formatStatusLine(describeMessage(message).text, formatContent(message.content))
        : undefined;
    }
    case "toolCall":
      return `[tool] ${escapeForTerminalLine(update.call.name)} ${truncateLine(update.call.arguments, PREVIEW_COLUMNS)}`;
    case "toolProgress":
      return formatStatusLine("progress", describeProgress(update.progress));
    case "toolResult":
      return formatStatusLine(
        `${update.call.name} ${describeToolOutcome(update.result.outcome).label}`,
        formatToolOutput(update.result),
      );
    case "approvalRequested":
      return formatStatusLine(`${update.call.name} needs approval`);
    case "inputRequested":
      return formatStatusLine("needs input", describeInputRequest(update.request));
    case "source":
      return formatStatusLine(formatOutputPart(update.source));
    case "file":
      return formatStatusLine(formatOutputPart(update.file));
    case "data":
      return formatStatusLine(truncateLine(formatOutputPart(update.data), PREVIEW_COLUMNS));
    case "contextCompacted":
      return formatStatusLine("context compacted", update.compaction.summary);
    case "stepDiscarded":
      return formatStatusLine("The agent discarded that text.");
    case "entriesRemoved":
      return formatStatusLine("A rewind or a restore removed the latest entries above.");
    case "turnEnded": {
      const { turnEnded } = update;
      return turnEnded.reason === TurnEndReason.COMPLETED
        ? ""
        : `${formatStatusLine(`turn ${describeTurnEnd(turnEnded).text}`)}\n`;
    }
    default:
      return undefined;
  }
}

function formatMessage(message: UserMessage, isSteer: boolean, owner: string | undefined): string {
  const labels = [isSteer && message.mode !== Mode.CONTEXT && "steer", describeOrigin(message, owner)];
  const prefix = `${escapeForTerminalLine(labels.filter(Boolean).join(" "))}> `;
  return escapeForTerminal(formatContent(message.content)).replace(/^/gm, () => prefix);
}

function formatStatusLine(label: string, detail = ""): string {
  return `[${escapeForTerminalLine(label)}] ${truncateLine(detail, PREVIEW_COLUMNS)}`.trimEnd();
}

import { create, type MessageInitShape } from "@bufbuild/protobuf";
import {
  applyEvent,
  type FilePart,
  FilePartSchema,
  type FoldedSession,
  MessageState,
  SessionEventSchema,
  SessionSchema,
  StepOutcome,
  TurnSchema,
  type UserMessage,
} from "@midturn/protocol";
import type { HistoryEntry, Report, ToolResultFile } from "@midturn/sdk-server";
import { toWireToolResult } from "../worker/wire.js";

/** A local replica of the host's transcript, for a harness that reads its history between steps. */
export interface LocalTranscript {
  addReport(report: Report): void;
  readHistory(): AsyncIterable<HistoryEntry>;
}

/**
 * Creates a replica that starts from the invocation's `history`, since the container cannot request it again.
 *
 * @param files - The invocation's files by id. The replica adds those that the run reports.
 */
export function createLocalTranscript(
  history: HistoryEntry[],
  input: readonly UserMessage[],
  files: Record<string, Uint8Array>,
): LocalTranscript {
  const state: FoldedSession = {
    session: create(SessionSchema),
    turn: create(TurnSchema),
    queue: [],
    transcript: [],
    sequence: 0,
  };
  let providerData = "";

  function foldEvent(event: MessageInitShape<typeof SessionEventSchema>["event"]): void {
    applyEvent(state, create(SessionEventSchema, { event }));
    for (const { entry } of state.transcript.splice(0)) {
      history.push({ entry, sequence: 0, providerData: entry.case === "step" ? providerData : "" });
    }
  }

  function storeFile({ data, mediaType, name }: ToolResultFile): FilePart {
    const id = crypto.randomUUID();
    files[id] = data;
    return create(FilePartSchema, { id, mediaType, name, size: data.length });
  }

  return {
    addReport(report) {
      if (report.type === "text") foldEvent({ case: "textDelta", value: report });
      if (report.type === "reasoning") foldEvent({ case: "reasoningDelta", value: report });
      if (report.type === "toolCall") foldEvent({ case: "toolCall", value: report });
      if (report.type === "toolResult")
        foldEvent({
          case: "toolResult",
          value: { ...toWireToolResult(report), files: report.files?.map(storeFile) ?? [] },
        });
      if (report.type === "file") foldEvent({ case: "file", value: storeFile(report.file) });
      if (report.type === "providerData") providerData = report.data;
      if (report.type === "stepStarted") {
        providerData = "";
        foldEvent({ case: "stepStarted", value: {} });
      }
      if (report.type === "stepEnded")
        foldEvent({
          case: "stepEnded",
          value: { ...report, outcome: report.outcome ?? StepOutcome.FINISHED },
        });
      if (report.type === "contextCompacted") foldEvent({ case: "contextCompacted", value: report });
      if (report.type !== "delivered") return;
      for (const message of input.filter(({ id }) => report.messageIds.includes(id))) {
        foldEvent({ case: "queueStatus", value: { message: { ...message, state: MessageState.DELIVERED } } });
      }
    },
    async *readHistory() {
      yield* history;
    },
  };
}

import type {
  Approval,
  ContextCompacted,
  DataPart,
  FilePart,
  InputRequest,
  Source,
  Step,
  ToolCall,
  ToolProgress,
  ToolResult,
  TurnEnded,
  UserMessage,
} from "@midturn/protocol";

/** One change to a conversation, in a form that an append-only consumer can apply. */
export type Update =
  | (StepUpdate & { readonly turnId: string; readonly stepId: string })
  /** A user message entered the conversation. `isSteer` is true if output of the same turn precedes it. */
  | {
      readonly type: "message";
      readonly turnId: string;
      readonly message: UserMessage;
      readonly isSteer: boolean;
    }
  | { readonly type: "contextCompacted"; readonly turnId: string; readonly compaction: ContextCompacted }
  | { readonly type: "turnEnded"; readonly turnId: string; readonly turnEnded: TurnEnded }
  /** A message entered the queue, or its state there changed. */
  | { readonly type: "queueStatus"; readonly message: UserMessage }
  /** An approval or an input request with this `id` was answered or cancelled. */
  | { readonly type: "requestResolved"; readonly id: string }
  /** A rewind or a restore removed entries that earlier updates reported. */
  | { readonly type: "entriesRemoved" };

/**
 * One change to a step. `partId` and `toolCallId` are unique in the session, unlike a `ToolCall.id`. Ids are the same
 * for every client, and after a reload.
 */
export type StepUpdate =
  | { readonly type: "stepStarted" }
  /** More text of the part `partId`. */
  | { readonly type: "text" | "reasoning"; readonly partId: string; readonly text: string }
  | { readonly type: "source"; readonly partId: string; readonly source: Source }
  | { readonly type: "file"; readonly partId: string; readonly file: FilePart }
  | { readonly type: "data"; readonly partId: string; readonly data: DataPart }
  | ({ readonly toolCallId: string; readonly call: ToolCall } & (
      | { readonly type: "toolCall" }
      | { readonly type: "approvalRequested"; readonly approval: Approval }
      | { readonly type: "inputRequested"; readonly request: InputRequest }
      | { readonly type: "toolProgress"; readonly progress: ToolProgress }
      | { readonly type: "toolResult"; readonly result: ToolResult }
    ))
  | { readonly type: "stepEnded"; readonly step: Step }
  /** The step was abandoned, and its output is not in the transcript. */
  | { readonly type: "stepDiscarded" };

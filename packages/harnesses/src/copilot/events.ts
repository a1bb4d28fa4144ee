/** The `data` of each session event that the adapter reads, by event type. */
interface EventData {
  "user.message": { readonly messageId?: string };
  "assistant.message_delta": { readonly deltaContent: string };
  "assistant.reasoning_delta": { readonly deltaContent: string };
  "assistant.message": {
    readonly content: string;
    readonly toolRequests?: readonly { toolCallId: string; name: string; arguments?: unknown }[];
  };
  "assistant.usage": {
    readonly model?: string;
    readonly inputTokens?: number;
    readonly outputTokens?: number;
    readonly cacheReadTokens?: number;
    readonly cacheWriteTokens?: number;
    readonly reasoningTokens?: number;
    readonly finishReason?: string;
  };
  "assistant.turn_retry": object;
  "assistant.turn_end": object;
  "model.call_failure": object;
  "tool.execution_complete": {
    readonly toolCallId: string;
    readonly success: boolean;
    readonly result?: { readonly content: string };
    readonly error?: { readonly message: string };
  };
  "permission.requested": {
    readonly requestId: string;
    readonly permissionRequest: { readonly toolCallId?: string };
    readonly resolvedByHook?: boolean;
  };
  "session.info": { readonly message: string };
  "session.warning": { readonly message: string };
  "session.error": { readonly message: string; readonly statusCode?: number };
  "session.compaction_complete": { readonly success: boolean; readonly summaryContent?: string };
  "session.idle": { readonly aborted?: boolean };
}

/** The `data` of the event `Type`. */
export type SessionEventData<Type extends keyof EventData> = EventData[Type];

/** The `event` of a `session.event` notification. `agentId` is set on the events of a subagent. */
export type SessionEvent = {
  [Type in keyof EventData]: {
    readonly type: Type;
    readonly data: EventData[Type];
    readonly agentId?: string;
  };
}[keyof EventData];

import type {
  Receipt,
  Steering,
  SteerPlacement,
  StepOutcome,
  ToolCall,
  ToolOutcome,
  TranscriptEntry,
  UserMessage,
} from "@midturn/protocol";

/**
 * Runs a model and its tools. It contains no queue logic: the host decides which messages it receives, and
 * when. A harness with no capabilities still gets queueing, fallbacks and replay.
 *
 * @example
 * const echo: Harness = {
 *   run: (turn) => turn.emit({ type: "text", text: `Received ${turn.input.length} messages.` }),
 * };
 */
export interface Harness {
  /** The harness's guarantees. @defaultValue No steering, inferred receipts, no files. */
  readonly capabilities?: HarnessCapabilities;
  /**
   * Whether `run` can wait a long time before it starts, for example for a worker. It must then await an
   * `emit`, with or without reports, before it forwards the input. Until then the input can be withdrawn, and
   * a crash does not make it `UNCONFIRMED`.
   *
   * @defaultValue false
   */
  readonly startsLate?: boolean;
  /**
   * Runs the agent until it has no more output. With `extends_turns`, it is called again for the same turn if
   * steers are waiting. A rejection fails the turn, unless `turn.signal` has aborted.
   */
  run(turn: TurnContext): Promise<void>;
  /**
   * Ends the processes and deletes the files that the harness keeps for a deleted session. It must be
   * idempotent: the host retries it until it succeeds, and also calls it for other agents' sessions.
   */
  forget?(session: Pick<TurnContext, "tenant" | "sessionId">): Promise<void>;
  /** Releases the harness's resources, such as child processes. Called when the host closes. */
  close?(): Promise<void>;
}

/** A harness's guarantees. The host adds its own features to form the agent's `Capabilities`. */
export interface HarnessCapabilities {
  /** @defaultValue `Steering.NONE` */
  readonly steering?: Steering;
  /** @defaultValue `SteerPlacement.HARNESS_DEFINED` */
  readonly steerPlacement?: SteerPlacement;
  /**
   * With any value but `INFERRED`, the harness reports each message `delivered` or `returned`.
   *
   * @defaultValue `Receipt.INFERRED`
   */
  readonly receipt?: Receipt;
  /** @defaultValue `[]` */
  readonly features?: readonly HarnessFeature[];
  /** Media types of the files that it accepts, such as `image/png` or `text/*`. @defaultValue `[]` */
  readonly mediaTypes?: readonly string[];
  /** Media types of the files that it accepts in a steer. @defaultValue `mediaTypes` */
  readonly steerMediaTypes?: readonly string[];
  /** The settings that a sender can choose for each message, by name. @defaultValue `{}` */
  readonly options?: Readonly<Record<string, HarnessOption>>;
}

/** A setting that reaches the harness in `TurnContext.options`. */
export interface HarnessOption {
  /** The accepted values. The first is the default. */
  readonly choices: readonly string[];
  readonly description?: string | undefined;
}

/**
 * - `steer_now`: it aborts the model's stream on `cutSignal`.
 * - `extends_turns`: `run` can be called again for the same turn.
 * - `reports_steps`: it reports `stepStarted` and `stepEnded`. This enables graceful stops, the step limit
 *   and handovers at a step boundary. Without it, the host infers steps from the output.
 * - `approvals`: it calls `approve`.
 * - `resumes_turns`: `history()` is its only state, so a turn can resume after a crash, and a message that it
 *   never reported delivered is known not to be in the conversation. It requires exact receipts.
 * - `compaction`: it summarizes a history that exceeds the context window, and reports `contextCompacted`.
 * - `rewind`, `history_import`: it builds each run's conversation from `history()`, so the host can remove or
 *   import entries.
 * - `context_messages`: it shows the model that a message with `Mode.CONTEXT` is not a user's.
 * - `input_requests`: it calls `requestInput`.
 * - `agent_turns`: it calls `requestTurn`.
 */
export type HarnessFeature =
  | "steer_now"
  | "extends_turns"
  | "reports_steps"
  | "approvals"
  | "resumes_turns"
  | "compaction"
  | "rewind"
  | "history_import"
  | "context_messages"
  | "input_requests"
  | "agent_turns";

/**
 * The context of one call of `Harness.run`. Once the host has fenced this run, `emit`, `take` and `approve`
 * reject, so a harness that awaits them before each side effect causes no unrecorded ones.
 */
export interface TurnContext {
  readonly tenant: string;
  readonly sessionId: string;
  readonly turnId: string;
  /** The sender who owns this turn. */
  readonly sender: string;
  /** A value for each of the harness's `options`: the sender's choice, or the default. */
  readonly options: Readonly<Record<string, string>>;
  /**
   * The messages that this run starts with, already taken, including any with `Mode.CONTEXT`. Empty only in a
   * resumed turn, or in one that `requestTurn` started.
   */
  readonly input: readonly UserMessage[];
  /**
   * In a resumed turn, the open step's tool calls that were waiting for approval or input. The harness
   * continues those that `resumeInput` returns a request for, passes the others to `approve` again, runs the
   * approved ones and ends the step.
   */
  readonly resumedCalls: readonly ToolCall[];
  /** The state that the harness last reported as `saved` in this session. Clients never receive it. */
  readonly saved: string | undefined;
  /** Aborts when the run must end immediately. The harness may still report its partial output, then return. */
  readonly signal: AbortSignal;
  /**
   * Aborts when a steer with `TIMING_NOW` is waiting and the turn can take it. Read the property again for
   * each step.
   */
  readonly cutSignal: AbortSignal;
  /**
   * Iterates over the session's stored transcript, oldest entry first. Do not mutate the entries.
   *
   * @param options.skipSummarized - Lets the host omit entries of earlier turns that a compaction has summarized,
   * so that the cost does not grow with the session.
   */
  history(options?: { readonly skipSummarized?: boolean }): AsyncIterable<HistoryEntry>;
  /** Returns the bytes of a message's or a tool result's file. @throws If the session has no file with this `id`. */
  file(id: string): Promise<Uint8Array>;
  /**
   * Stores reports, in order and in one commit, and resolves after the commit. Await tool calls and receipts
   * before acting on them. Await deltas only for backpressure: they resolve immediately until the uncommitted
   * backlog is large.
   */
  emit(...reports: Report[]): Promise<void>;
  /**
   * Takes every waiting steer, in order, after storing them as `PROCESSING`. Returns none while an earlier
   * take is unresolved (unless its step was abandoned), an approval or input request is open, or the turn is
   * stopping or at its step limit. Waiting context messages are included with any steer, and are returned alone
   * only after tool calls, so they never extend the turn.
   */
  take(): Promise<readonly UserMessage[]>;
  /** Resolves to true when `take` would return a steer, and to false when this run has ended or aborted. */
  waitForSteer(): Promise<boolean>;
  /**
   * Requests the user's approval for a reported tool call. On false, either the host has stored the call's
   * result or the run must end: report nothing for that call.
   */
  approve(callId: string): Promise<boolean>;
  /** Returns the tool result for the model, after `approve` resolved to false. */
  denialOf(callId: string): Denial;
  /**
   * Asks a client for input on behalf of a reported tool call, and waits for the answer. One call can ask several
   * times, one after the other. The host stores that the answer was consumed before this resolves.
   *
   * @example
   * const result = await turn.requestInput(call.id, { prompt: "Which size?", schema: { enum: ["S", "L"] } });
   */
  requestInput(callId: string, request: InputQuery): Promise<InputResult>;
  /** Returns the request that one of `resumedCalls` was waiting for, or `undefined` if it awaited approval. */
  resumeInput(callId: string): ResumedInput | undefined;
  /**
   * Requests a turn with no opening message, with this turn's sender and options, for when the session is next
   * idle. It may be called after `run` has returned, and resolves once stored. Requests that wait together start
   * one turn, and a stop or a failure that holds the queue discards them.
   *
   * @param context - Text to store as a context message in the same commit. If another turn takes it first, no
   * turn starts for it.
   * @throws If the harness lacks `agent_turns`, or `context_messages` for `context`, or the session is deleted.
   */
  requestTurn(context?: string): Promise<void>;
}

/** What a tool call asks a client for. */
export interface InputQuery {
  /** The question for the user. Omit it if the client is to run the call and answer with its result. */
  readonly prompt?: string | undefined;
  /** The JSON Schema that an answer must satisfy. */
  readonly schema: object;
  /** Opaque state that `resumeInput` returns after a crash. Clients never receive it. */
  readonly state?: string | undefined;
}

/** An input request that an earlier run made. */
export interface ResumedInput extends InputQuery {
  /** Settles as `requestInput` would have. */
  readonly result: Promise<InputResult>;
}

/** The outcome of an input request. `cancelled` means that the call has a result or the run must end. */
export type InputResult =
  | { readonly type: "answered"; readonly value: unknown }
  | { readonly type: "declined"; readonly note: string }
  | { readonly type: "cancelled" };

/** The result of a tool call that was not approved. */
export interface Denial {
  /** The call's stored result. */
  readonly output: string;
  /** Whether `output` includes a note from the user, which a plain rejection would not pass to the model. */
  readonly hasNote: boolean;
}

/** A transcript entry, with the `providerData` that the harness stored for its step. */
export interface HistoryEntry {
  readonly entry: TranscriptEntry["entry"];
  /** `TranscriptEntry.sequence`, which identifies the entry in its session. In a container, 0 for this run's entries. */
  readonly sequence: number;
  readonly providerData: string;
}

/** An event that a harness reports to the host. */
export type Report =
  | { readonly type: "text" | "reasoning"; readonly text: string }
  /** If the turn is stopping or at its step limit, this is ignored and `signal` aborts. */
  | { readonly type: "stepStarted" }
  /**
   * `outcome` defaults to `FINISHED`. A step with tool calls cannot be abandoned. `refused` means that the
   * provider rejected the request, so no model read its messages.
   */
  | {
      readonly type: "stepEnded";
      readonly outcome?: StepOutcome;
      readonly usage?: TokenUsage;
      readonly refused?: boolean;
      /**
       * A `FinishReason`, or a provider's own. If `run` returns after a step with `length`, the turn ends `LIMIT`,
       * and after `content_filter` it ends `FAILED`.
       */
      readonly finishReason?: string;
    }
  /**
   * In later requests, `summary` replaces the history up to and including the entry whose sequence is
   * `lastEntrySequence`. Omit what the agent does not expose.
   */
  | {
      readonly type: "contextCompacted";
      readonly summary?: string;
      readonly lastEntrySequence?: number;
      readonly usage?: TokenUsage;
    }
  /** The harness reached its own step limit with work remaining. The turn ends `LIMIT` when `run` returns. */
  | { readonly type: "outOfSteps" }
  /** `arguments` is JSON text. */
  | { readonly type: "toolCall"; readonly id: string; readonly name: string; readonly arguments: string }
  /** A web page, or with `mediaType` a document, that the step cites. */
  | {
      readonly type: "source";
      readonly id: string;
      readonly url?: string | undefined;
      readonly title?: string | undefined;
      readonly mediaType?: string | undefined;
    }
  /** A file that the step produced. Each byte counts as one character toward `maxStepCharacters`. */
  | { readonly type: "file"; readonly file: ToolResultFile }
  /** Data for the application, stored with the step. `value` is anything that `JSON.stringify` accepts. */
  | {
      readonly type: "data";
      readonly name: string;
      readonly value: unknown;
      readonly id?: string | undefined;
    }
  /** The progress of a tool call that has no result yet. */
  | {
      readonly type: "toolProgress";
      readonly callId: string;
      readonly message?: string | undefined;
      readonly progress?: number | undefined;
      readonly total?: number | undefined;
    }
  /** Only the first result of a call is stored. */
  | {
      readonly type: "toolResult";
      readonly callId: string;
      readonly outcome: ToolOutcome;
      readonly output: string;
      /** Stored with the session. Each byte counts as one character toward `maxStepCharacters`. */
      readonly files?: ToolResultFile[] | undefined;
      /** Output for clients, which the model does not read: anything that `JSON.stringify` accepts. */
      readonly structuredOutput?: unknown;
    }
  /** The open step's usage so far. It applies if the step ends without one, as after a crash during a tool. */
  | { readonly type: "usage"; readonly usage?: TokenUsage }
  /** Stored with the open step and returned by `history`, for data such as thinking signatures. */
  | { readonly type: "providerData"; readonly data: string }
  /** These taken messages reached the point that the declared receipt specifies. */
  | { readonly type: "delivered"; readonly messageIds: readonly string[] }
  /** These taken messages are not in the conversation. `mayHaveBeenSeen`: a request may have contained them. */
  | { readonly type: "returned"; readonly messageIds: readonly string[]; readonly mayHaveBeenSeen?: boolean }
  | { readonly type: "saved"; readonly state: string }
  /** `value` is anything that `JSON.stringify` accepts. */
  | { readonly type: "custom"; readonly name: string; readonly value: unknown };

/** A file that a tool returned, such as an image. */
export interface ToolResultFile {
  /** Such as `image/png`. Must not be empty. */
  readonly mediaType: string;
  /** A display name. @defaultValue "" */
  readonly name?: string | undefined;
  readonly data: Uint8Array;
}

/** The token counts of one step. Omit those that the provider did not report. */
export interface TokenUsage {
  /** Includes `cachedInputTokens` and `cacheWriteTokens`. */
  readonly inputTokens?: number;
  /** Includes `reasoningTokens`. */
  readonly outputTokens?: number;
  /** Input tokens read from the provider's prompt cache. */
  readonly cachedInputTokens?: number;
  /** Input tokens written to the provider's prompt cache. */
  readonly cacheWriteTokens?: number;
  readonly reasoningTokens?: number;
  /** The id of the model that answered. */
  readonly model?: string;
}

/**
 * Fails a turn with a known cause, and asserts that input not yet reported delivered is not in the
 * conversation. That input becomes `HELD` after `provider_unavailable`, and `FAILED` after the other codes.
 *
 * Clients receive this error's message. The message of any other error that a harness throws could contain a
 * secret, so it is only logged.
 *
 * @example
 * throw new HarnessError("provider_unavailable", "The provider returned HTTP 429.", { cause });
 */
export class HarnessError extends Error {
  override readonly name = "HarnessError";

  constructor(
    readonly code: "provider_unavailable" | "provider_refused" | "context_overflow" | "harness_start_failed",
    message: string,
    options?: ErrorOptions,
  ) {
    super(message, options);
  }
}

/**
 * Reports that the process running a turn has died. The host handles it like its own crash: the turn resumes
 * if the harness has `resumes_turns`, and otherwise ends `LOST`.
 */
export class HarnessLostError extends Error {
  override readonly name = "HarnessLostError";
}

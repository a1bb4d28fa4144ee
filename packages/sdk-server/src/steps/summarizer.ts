import type { LanguageModelV4Prompt } from "@ai-sdk/provider";
import type { TokenUsage, TurnContext } from "../harness.js";

/** A request to summarize a part of a conversation. */
export interface SummaryRequest {
  /** The conversation as plain text. It starts with the summary of the earlier part, if there is one. */
  readonly transcript: string;
  /** `transcript` with the default instructions, for use as a single user message. */
  readonly prompt: string;
  /** The output token limit. A summary longer than about `4 * maxOutputTokens` characters is truncated. */
  readonly maxOutputTokens: number;
  /** Aborts when the turn is stopped, and after 10 minutes. */
  readonly signal: AbortSignal;
  readonly turn: TurnContext;
  /** Like `StepEngine.observeEvent`, for the usage of the summary. */
  observeEvent(event: unknown): void;
}

/** A summary, with the token usage of the request that produced it. */
export interface Summary {
  readonly text: string;
  readonly usage?: TokenUsage | undefined;
  /** A `FinishReason`, or a provider-specific reason. An error causes a retry. After a refusal, `text` is ignored. */
  readonly finishReason?: string | undefined;
}

/** Summarizes a transcript. If it throws a provider's overflow error, it is called again with smaller parts. */
export type Summarizer = (request: SummaryRequest) => Promise<string | Summary>;

/** The model interface that a driver provides for compaction. */
export interface SummaryModel {
  /** Sends `request.prompt` to the agent's model, without tools. It must not report the response as a step. */
  readonly summarize: Summarizer;
  /** Identifies the model, if it can differ between turns that have the same `options`. */
  readonly id?: string | undefined;
  /** The model's context window in tokens, if the framework provides it. */
  readonly contextWindow?: number | undefined;
  /**
   * Formats `prefix`, the messages to summarize, as text. For a framework that stores edits, such as redactions,
   * in later messages of `context`. @defaultValue one `role: text` paragraph for each part
   */
  readonly formatTranscript?: (prefix: LanguageModelV4Prompt, context: LanguageModelV4Prompt) => string;
}

import type { ContentChunk, SessionInfoUpdate } from "@agentclientprotocol/sdk";
import { StepOutcome } from "@midturn/protocol";
import { formatContent } from "../stdio/input.js";
import type { ThreadRun } from "../stdio/thread-run.js";
import type { ToolCallTracker } from "./tool-calls.js";

/** Patterns that distinguish the agent's errors and notices from model output in message chunks. */
export interface MessagePatterns {
  /** Matches an error in the last message, or in its last chunk. */
  readonly errorPattern?: RegExp | undefined;
  /** Matches an error only in the last chunk. */
  readonly errorChunkPattern?: RegExp | undefined;
  readonly noticePattern?: RegExp | undefined;
}

/** `_meta.codex` of a `session_info_update` from codex-acp. */
interface CodexSessionInfo {
  readonly threadStatus?: { readonly type: string };
  readonly error?: { readonly willRetry?: boolean };
}

type MessageId = ContentChunk["messageId"];

/**
 * Reports the text and reasoning of one prompt, and separates provider errors from model output.
 *
 * ACP has no field for a provider error, and some agents write one as message text. An agent writes it as one
 * chunk and then ends the prompt, whereas a model streams many chunks. So a chunk in a known error format is
 * buffered: it is model output if more output follows, and an error if the prompt ends.
 */
export class AgentMessages {
  /** The message being streamed, unless a tool call or the end of a step has followed it. */
  #message: { readonly id: MessageId; text: string } | undefined;
  #errorChunk: { readonly id: MessageId; text: string } | undefined;
  /** Defined once codex-acp has signaled a failure. It collects the error text that follows. */
  #codexErrorText: string | undefined;

  constructor(
    private readonly run: ThreadRun,
    private readonly toolCalls: ToolCallTracker,
    private readonly patterns: MessagePatterns,
  ) {}

  /** Handles an `agent_message_chunk`. */
  addText({ content, messageId: id }: ContentChunk): void {
    const text = formatContent([content]);
    if (!text) return;
    if (matchesPattern(text, this.patterns.noticePattern)) {
      this.#reportNotice("info", text);
    } else if (this.#codexErrorText !== undefined && !id) {
      // codex-acp sets a message id only on model output.
      this.#codexErrorText += text;
    } else if (this.#errorChunk && !text.trim()) {
      this.#errorChunk.text += text;
    } else {
      this.#flushErrorChunk();
      if (this.#isErrorChunk(id, text)) this.#errorChunk = { id, text };
      else this.#reportChunk("text", id, text);
    }
  }

  /** Handles an `agent_thought_chunk`. */
  addReasoning({ content }: ContentChunk): void {
    this.#flushErrorChunk();
    this.#reportChunk("reasoning", this.#message?.id, formatContent([content]));
  }

  /** Handles a `session_info_update`, in which codex-acp signals retries and failures. */
  handleSessionInfo({ _meta }: SessionInfoUpdate): void {
    const { error, threadStatus } = (_meta?.codex ?? {}) as CodexSessionInfo;
    if (error?.willRetry) this.failResponse();
    if (threadStatus?.type === "systemError") this.#codexErrorText ??= "";
  }

  /** Ends the current step, because the model's response has failed. */
  failResponse(): void {
    // It is unknown whether the agent keeps the streamed text, so the outcome cannot be `ABANDONED`.
    this.#endStep(StepOutcome.CUT);
  }

  /** Ends the current message, because a tool call follows it. */
  endMessage(): void {
    this.#flushErrorChunk();
    this.#message = undefined;
  }

  /** Ends the prompt, and returns the text of the provider error that ended it, if any. */
  finish(): string | undefined {
    if (this.#errorChunk) {
      this.#reportNotice("error", this.#errorChunk.text);
      return this.#errorChunk.text;
    }
    const lastText = this.#message?.text;
    return lastText && matchesPattern(lastText, this.patterns.errorPattern) ? lastText : this.#codexErrorText;
  }

  #isErrorChunk(id: MessageId, text: string): boolean {
    const { errorPattern, errorChunkPattern } = this.patterns;
    return (
      isClaudeError(id, text) || matchesPattern(text, errorChunkPattern) || matchesPattern(text, errorPattern)
    );
  }

  #flushErrorChunk(): void {
    if (!this.#errorChunk) return;
    const { id, text } = this.#errorChunk;
    this.#errorChunk = undefined;
    if (isClaudeError(id, text)) this.#reportNotice("error", text);
    else this.#reportChunk("text", id, text);
  }

  #reportNotice(severity: "info" | "error", title: string): void {
    this.run.report({ type: "custom", name: "acp.notice", value: { severity, title } });
  }

  #reportChunk(type: "text" | "reasoning", id: MessageId, text: string): void {
    this.run.saveThread();
    this.toolCalls.reportRunningCalls();
    if (this.#message?.id && this.#message.id !== id) this.#endStep(StepOutcome.FINISHED);
    this.#message = { id, text: (this.#message?.text ?? "") + (type === "text" ? text : "") };
    this.run.report({ type, text });
  }

  #endStep(outcome: StepOutcome): void {
    if (this.#message && !this.toolCalls.hasOpenCall) this.run.report({ type: "stepEnded", outcome });
    this.#message = undefined;
  }
}

/** Returns whether `text` matches `pattern`. Unlike `RegExp.test`, it ignores a global pattern's `lastIndex`. */
function matchesPattern(text: string, pattern: RegExp | undefined): boolean {
  return pattern !== undefined && text.search(pattern) !== -1;
}

/** claude-agent-acp writes a provider error under a UUID. Model output has the provider's message id instead. */
function isClaudeError(id: MessageId, text: string): boolean {
  return text.startsWith("API Error:") && /^[\da-f-]{36}$/.test(id ?? "");
}

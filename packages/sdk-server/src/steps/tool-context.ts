import { AsyncLocalStorage } from "node:async_hooks";
import type { TurnContext } from "../harness.js";
import { computeIdempotencyKey } from "./idempotency-key.js";
import type { OutputPart } from "./output-part.js";
import type { ModelToolCall } from "./tool-call.js";
import { type AnsweredQuestion, encodeInputState } from "./tool-input.js";
import type { InputAnswer, RunningCall, ToolProgress } from "./tools/tool.js";

/** The ids and methods that are available to a running tool, on any driver. */
export interface ToolContext
  extends Pick<TurnContext, "tenant" | "sessionId" | "turnId" | "sender" | "options" | "requestTurn"> {
  /** 64 hexadecimal digits that are unique to the call, and the same on every host that runs it. */
  readonly idempotencyKey: string;
  /**
   * Asks the user a question, and waits for an answer that satisfies the JSON Schema `schema`. If the host restarts
   * first, the tool is not run again: the model receives the question and its answer as the call's result.
   *
   * @throws Error if the turn stops first, or the call has ended.
   */
  requestInput(request: { readonly prompt: string; readonly schema: object }): Promise<InputAnswer>;
  /** Sends clients a `tool_progress` event. It has no effect after the call has ended. */
  reportProgress(progress: ToolProgress): void;
  /** Stores a source, a file or data with the step. @throws Error if the call has ended. */
  appendPart(part: OutputPart): Promise<void>;
}

/** Further progress reports are dropped until the store has committed some. */
const maxUncommittedProgressCount = 16;
const maxProgressMessageLength = 1000;

/** Provides the running call to `getToolContext`. */
export const toolContextStorage: AsyncLocalStorage<ToolContext | undefined> = new AsyncLocalStorage();

/**
 * Returns the context of the running tool call. It is also available in a background task that the tool started.
 *
 * @throws Error if called outside a tool's execution.
 * @example
 * ```ts
 * execute: () => getToolContext().requestInput({ prompt: "Which size?", schema: { enum: ["S", "M", "L"] } })
 * ```
 */
export function getToolContext(): ToolContext {
  const context = toolContextStorage.getStore();
  if (!context) throw new Error("The tool context was requested outside the execution of a tool call.");
  return context;
}

/**
 * Returns the `idempotencyKey` of the running tool call.
 *
 * @throws Error if called outside a tool's execution.
 * @example
 * ```ts
 * execute: (order) => payments.charge(order, { idempotencyKey: getIdempotencyKey() })
 * ```
 */
export function getIdempotencyKey(): string {
  return getToolContext().idempotencyKey;
}

/**
 * Creates the context of one call.
 *
 * @param state - Read on each use, because a hook can replace `storedCall`.
 * @param questions - The call's answered questions. Later ones are appended.
 */
export function createToolContext(
  turn: TurnContext,
  state: { readonly storedCall: ModelToolCall; readonly hasResult: boolean },
  roundIndex: number,
  questions: AnsweredQuestion[],
): ToolContext & RunningCall {
  const { tenant, sessionId, turnId, sender, options, signal } = turn;
  let uncommittedProgressCount = 0;
  let previousRequest: Promise<unknown> = Promise.resolve();

  function getOpenCallId(): string {
    const { id, name } = state.storedCall;
    if (state.hasResult) throw new Error(`The call "${id}" of tool "${name}" has already ended.`);
    return id;
  }

  const sendInputRequest: RunningCall["requestInput"] = async ({ prompt, schema, continuation }) => {
    if (prompt === "") throw new TypeError("The prompt of an input request must not be empty.");
    const inputState = encodeInputState({ questions, continuation });
    const answer = await turn.requestInput(getOpenCallId(), { prompt, schema, state: inputState });
    if (answer.type === "cancelled")
      throw new Error("The input request was cancelled before it was answered.");
    if (prompt) questions.push({ prompt, answer });
    return answer;
  };

  return {
    tenant,
    sessionId,
    turnId,
    sender,
    options,
    signal,
    get idempotencyKey() {
      return computeIdempotencyKey(turn, roundIndex, state.storedCall);
    },
    requestTurn: (...parameters) => turn.requestTurn(...parameters),
    requestInput(request) {
      // A call has one open request at a time.
      const answer = previousRequest.then(() => sendInputRequest(request));
      previousRequest = answer.catch(() => {});
      return answer;
    },
    reportProgress({ message, progress, total }) {
      if (state.hasResult || uncommittedProgressCount >= maxUncommittedProgressCount) return;
      uncommittedProgressCount++;
      const fields = { message: message?.slice(0, maxProgressMessageLength), progress, total };
      turn
        .emit({ type: "toolProgress", callId: state.storedCall.id, ...fields })
        // It rejects only if the run is fenced, and the call's result is then rejected too.
        .catch(() => {})
        .finally(() => uncommittedProgressCount--);
    },
    async appendPart(part) {
      getOpenCallId();
      await turn.emit(part);
    },
  };
}

import { inspect } from "node:util";
import { ToolOutcome } from "@midturn/protocol";
import type { TurnContext } from "../harness.js";
import { cancelledToolOutput } from "../tool-outputs.js";
import { countToolRounds } from "./idempotency-key.js";
import { stringifyJson } from "./normalization/json.js";
import { type ModelToolCall, parseToolArguments, replacementSuffix } from "./tool-call.js";
import { createToolContext, toolContextStorage } from "./tool-context.js";
import {
  type AnsweredQuestion,
  decodeInputState,
  describeInterruptedCall,
  formatQuestion,
} from "./tool-input.js";
import type { PreparedCall, RegisteredTool, RunningCall, ToolOutput } from "./tools/tool.js";
import { encodeToolContent } from "./tools/tool-content.js";
import type { TurnTools } from "./tools/tool-registry.js";

/** A tool call as it is about to execute, after the framework's hooks. */
export interface ToolInvocation {
  /** The id of the model's call. */
  readonly id: string;
  /** The name of the tool that will execute. */
  readonly name: string;
  /** The input that the tool will receive. */
  readonly input: unknown;
  /** Only `false` skips approval. If the function throws, the call does not run. @defaultValue true */
  readonly needsApproval?: boolean | (() => boolean | PromiseLike<boolean>) | undefined;
  /**
   * Applies the tool's own schema to the model's arguments. Its defaults and coercions then do not count as a
   * change to the call. @defaultValue the identity function
   */
  readonly parseInput?: ((input: Record<string, unknown>) => unknown) | undefined;
}

type StoredResult = { outcome: ToolOutcome; output: string };

interface CallState {
  /** The model's call, or its replacement if a hook changed it. */
  storedCall: ModelToolCall;
  isStarted: boolean;
  hasResult: boolean;
  /** Set once the host has an approval request for the call. A change of policy does not revoke the request. */
  hasApprovalRequest: boolean;
  /** The snapshot of the last invocation that was allowed to run. */
  authorizedSnapshot?: string;
}

/** Less than the default `maxStepCharacters`, because exceeding that limit fails the turn. */
const maxFileBytesPerStep = 20 * 1024 * 1024;
/** A longer structured output is omitted. It also counts toward `maxFileBytesPerStep`. */
const maxStructuredOutputLength = 1024 * 1024;

const fixedOutputs = {
  skipped: "The tool was not run: the user interrupted before it started.",
  notRun: "The agent did not run this tool.",
  resumed: "The call was resumed after a restart, and the host has stored its result.",
  replaced: "The tool was not run as requested: a hook changed the call, and the changed call replaces it.",
};

/** The tool calls of one step. Each runs at most once, after it is stored and, if required, approved. */
export class ToolRound {
  /** Whether the host stored a result that the framework's own history does not have. */
  hasDivergentResults = false;
  /** Whether a steer or a stop prevented a call from starting. */
  hasSkippedCalls = false;
  readonly #states: Map<string, CallState>;
  readonly #executions: Promise<unknown>[] = [];
  readonly #isResumed: boolean;
  #remainingFileBytes = maxFileBytesPerStep;

  /** @param roundIndex - The number of earlier steps in the turn that have tool calls. */
  constructor(
    private readonly turn: TurnContext,
    readonly calls: readonly ModelToolCall[],
    private readonly roundIndex: number,
  ) {
    this.#isResumed = calls === turn.resumedCalls;
    const initialState = { isStarted: false, hasResult: false, hasApprovalRequest: this.#isResumed };
    this.#states = new Map(calls.map((call) => [call.id, { ...initialState, storedCall: call }]));
  }

  /** See `StepEngine.runTool`. */
  runTool<Result>(invocation: ToolInvocation, execute: () => Promise<Result>): Promise<Result> {
    return this.#trackExecution(invocation, () => execute());
  }

  /** See `StepEngine.authorizeTool`. */
  async authorizeTool(invocation: ToolInvocation): Promise<void> {
    const state = this.#getState(invocation.id);
    if (state.hasResult) throw new Error(fixedOutputs.notRun);
    if (serializeCall(invocation) === state.authorizedSnapshot) return;

    const { needsApproval } = invocation;
    const policy = typeof needsApproval === "function" ? await needsApproval() : needsApproval;
    const snapshot = serializeCall(invocation);
    if (policy !== false || state.hasApprovalRequest) {
      if (!(await isSameCall(state.storedCall, invocation))) await this.#replaceCall(state, invocation);
      state.hasApprovalRequest = true;
      if (!(await this.turn.approve(state.storedCall.id))) {
        state.hasResult = true;
        this.hasDivergentResults = true;
        throw new Error(fixedOutputs.notRun);
      }
      if (serializeCall(invocation) !== snapshot)
        throw new Error(`The input of tool "${invocation.name}" changed during approval, so it was not run.`);
    }
    state.authorizedSnapshot = snapshot;
  }

  /** Validates, approves and runs a call of a registered tool, and reports its result. */
  async runRegisteredTool(
    tool: RegisteredTool,
    call: { id: string; name: string; input: Record<string, unknown> },
  ): Promise<StoredResult> {
    const { required } = tool.definition.inputSchema;
    // Some servers report a call that the token limit truncated as complete.
    if (required?.length && Object.keys(call.input).length === 0) {
      throw new Error(
        `Tool "${call.name}" was not run: the call has no arguments, and may have been truncated. Required: ${required.join(", ")}.`,
      );
    }
    const { needsApproval, run, resume } = await tool.prepare(call.input, call.id, this.turn);
    const execute = async (context: RunningCall) => {
      const result = await run(context);
      return { outcome: result.outcome, output: await this.#emitResult(this.#getState(call.id), result) };
    };
    return this.#trackExecution({ ...call, needsApproval }, execute, resume);
  }

  /** Runs every call concurrently with the registered tools, and reports each result when it is ready. */
  async runAll(tools: TurnTools): Promise<void> {
    const executions = this.calls.map(async (call) => {
      try {
        const tool = tools.byName.get(call.name);
        if (!tool) throw new Error(`There is no tool named ${JSON.stringify(call.name)}.`);
        const input = parseToolArguments(call);
        if (!input) throw new Error("The arguments are not a JSON object.");
        await this.runRegisteredTool(tool, { id: call.id, name: call.name, input });
      } catch (error) {
        await this.reportResult(call.id, {
          outcome: ToolOutcome.ERROR,
          output: describeToolError(call.name, error),
        });
      }
    });
    await Promise.all(executions);
    this.turn.signal.throwIfAborted();
  }

  /** See `StepEngine.reportToolResult`. */
  async reportResult(callId: string, result: ToolOutput): Promise<void> {
    // After an abort, an error describes the abort and is not the tool's result.
    if (this.turn.signal.aborted && result.outcome !== ToolOutcome.OK) return;
    const state = this.#states.get(callId);
    if (state) await this.#emitResult(state, result);
  }

  /** Waits for executions that the framework abandoned, and reports the calls that never started. */
  async settle(isCut: boolean): Promise<void> {
    await Promise.allSettled(this.#executions);
    for (const state of this.#states.values()) {
      if (state.isStarted || state.hasResult) continue;
      this.hasDivergentResults = true;
      await (isCut
        ? this.#skipCall(state)
        : this.#emitResult(state, { outcome: ToolOutcome.ERROR, output: fixedOutputs.notRun }));
    }
  }

  #trackExecution<Result>(
    invocation: ToolInvocation,
    execute: (context: RunningCall) => Promise<Result>,
    resume?: PreparedCall["resume"],
  ): Promise<Result> {
    const execution = this.#executeOnce(invocation, execute, resume);
    this.#executions.push(execution);
    return execution;
  }

  async #executeOnce<Result>(
    invocation: ToolInvocation,
    execute: (context: RunningCall) => Promise<Result>,
    resume: PreparedCall["resume"],
  ): Promise<Result> {
    const { turn } = this;
    const state = this.#getState(invocation.id);
    if (state.isStarted) throw new Error(`Tool call "${invocation.id}" has already started.`);
    state.isStarted = true;

    const inputRequest = this.#isResumed ? turn.resumeInput(invocation.id) : undefined;
    if (inputRequest) {
      this.hasDivergentResults = true;
      const result = await this.#detectCancellation(state, () =>
        this.#resumeCall(state, inputRequest, resume),
      );
      await this.#emitResult(state, result);
      throw new Error(fixedOutputs.resumed);
    }
    const isCut = !this.#isResumed && turn.cutSignal.aborted;
    if (!isCut) await this.authorizeTool(invocation);
    if (isCut || turn.signal.aborted) {
      await this.#skipCall(state);
      throw new Error(fixedOutputs.skipped);
    }
    const context = createToolContext(turn, state, this.roundIndex, []);
    return this.#detectCancellation(state, () => toolContextStorage.run(context, execute, context));
  }

  async #detectCancellation<Result>(state: CallState, execute: () => Promise<Result>): Promise<Result> {
    try {
      return await execute();
    } catch (error) {
      if (this.turn.signal.aborted)
        await this.#emitResult(state, { outcome: ToolOutcome.CANCELLED, output: cancelledToolOutput });
      throw error;
    }
  }

  /** Finishes a call that was waiting for input before a restart, without running its tool from the start. */
  async #resumeCall(
    state: CallState,
    request: NonNullable<ReturnType<TurnContext["resumeInput"]>>,
    resume: PreparedCall["resume"],
  ): Promise<ToolOutput> {
    const answer = await request.result;
    if (answer.type === "cancelled")
      throw new Error("The input request was cancelled before it was answered.");
    const { questions: earlierQuestions, continuation } = decodeInputState(request.state);
    const questions: AnsweredQuestion[] = [...earlierQuestions];
    if (request.prompt) questions.push({ prompt: request.prompt, answer });
    if (!resume || continuation === undefined) return describeInterruptedCall(questions);

    const context = createToolContext(this.turn, state, this.roundIndex, questions);
    const result = await resume(context, continuation, answer);
    if (result.outcome === ToolOutcome.OK) return result;
    // The server may have discarded its state, or be unavailable.
    return { ...result, output: [result.output, questions.map(formatQuestion)].flat() };
  }

  /** An approval displays the stored call, so a call that a hook changed is stored before it is approved. */
  async #replaceCall(state: CallState, { name, input }: ToolInvocation): Promise<void> {
    const callId = state.storedCall.id;
    state.storedCall = { id: callId + replacementSuffix, name, arguments: JSON.stringify(input) ?? "null" };
    await this.turn.emit(
      { type: "toolResult", callId, outcome: ToolOutcome.SKIPPED, output: fixedOutputs.replaced },
      { type: "toolCall", ...state.storedCall },
    );
  }

  async #skipCall(state: CallState): Promise<void> {
    this.hasSkippedCalls = true;
    this.hasDivergentResults = true;
    await this.#emitResult(state, { outcome: ToolOutcome.SKIPPED, output: fixedOutputs.skipped });
  }

  /** Stores a call's first result, and returns its text. */
  async #emitResult(
    state: CallState,
    { outcome, output: content, structuredOutput }: ToolOutput,
  ): Promise<string> {
    if (state.hasResult) return "";
    state.hasResult = true;
    const callId = state.storedCall.id;
    const { output, files, isTextIntact } = encodeToolContent(content, this.#remainingFileBytes);
    for (const { data } of files) this.#remainingFileBytes -= data.length;
    this.hasDivergentResults ||= !isTextIntact;
    const length = stringifyJson(structuredOutput)?.length ?? Infinity;
    const hasStructuredOutput = length <= Math.min(maxStructuredOutputLength, this.#remainingFileBytes);
    if (hasStructuredOutput) this.#remainingFileBytes -= length;
    await this.turn.emit({
      type: "toolResult",
      callId,
      outcome,
      output,
      ...(files.length > 0 && { files }),
      ...(hasStructuredOutput && { structuredOutput }),
    });
    return output;
  }

  #getState(callId: string): CallState {
    const state = this.#states.get(callId);
    if (!state) throw new Error(`The model's response has no tool call with id "${callId}".`);
    return state;
  }
}

/**
 * Runs the open step's calls with registered tools, for a harness that does not use `createStepHarness`.
 * Report the calls first, and end the step afterwards.
 *
 * @throws If `turn.signal` aborts.
 */
export async function runToolCalls(
  turn: TurnContext,
  tools: TurnTools,
  calls: readonly ModelToolCall[],
): Promise<void> {
  const round = new ToolRound(turn, calls, await countToolRounds(turn));
  // A takeover can occur during the history read, so verify that this host still owns the turn.
  await turn.emit();
  await round.runAll(tools);
}

/** Returns the text that the model receives for a value that a tool threw. It is never empty. */
export function describeToolError(toolName: string, error: unknown): string {
  const message = error instanceof Error ? error.message : typeof error === "string" ? error : inspect(error);
  return message || `Tool "${toolName}" threw an error with no message.`;
}

async function isSameCall(call: ModelToolCall, invocation: ToolInvocation): Promise<boolean> {
  const input = parseToolArguments(call);
  if (!input) return false;
  const matchesInput = (input: unknown) =>
    serializeCall({ name: call.name, input }) === serializeCall(invocation);
  if (matchesInput(input)) return true;
  return Promise.try(() => invocation.parseInput?.(input) ?? input).then(matchesInput, () => false);
}

/** Serializes a call for comparison. A schema can produce values that JSON cannot represent. */
function serializeCall({ name, input }: Pick<ToolInvocation, "name" | "input">): string {
  return inspect([name, input], { depth: null, maxArrayLength: null, maxStringLength: null, sorted: true });
}

import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { StepOutcome, ToolOutcome, type UserMessage } from "@midturn/protocol";
import {
  attributeMessages,
  HarnessError,
  HarnessLostError,
  type Report,
  type TurnContext,
} from "@midturn/sdk-server";
import {
  createUnavailableServerReport,
  type Elicitation,
  ElicitationForwarder,
  type ElicitationResult,
} from "../agent-mcp.js";
import { requestPermission } from "../permission-request.js";
import { formatBlocks, loadMessageBlocks, preserveWhitespace } from "./content.js";
import { createStartError, getPromptError, isAtStepLimit } from "./failures.js";
import type { ClaudeProcess, ProcessListener } from "./process.js";
import { ReceiptTracker } from "./receipts.js";
import type {
  BatchHookInput,
  Block,
  Frame,
  HookOutput,
  Permission,
  ResultFrame,
  StreamEvent,
  SystemFrame,
  ToolHookInput,
  ToolUse,
} from "./sdk.js";
import { incompleteOutput, OpenStep, skippedOutput, toToolCallReport } from "./step.js";

/** How long Claude has to cancel its tools before its process is terminated. */
const interruptTimeoutMs = 1_000;

/** The behavior that depends on the adapter and its options. */
export interface RunOptions {
  /** Returns whether a tool requires approval regardless of Claude's own permission rules. */
  requiresApproval(toolName: string): boolean;
  /** Sends `steers` while the `PostToolBatch` hook blocks Claude, and returns that hook's output. */
  steer(run: ClaudeRun, steers: readonly UserMessage[]): Promise<HookOutput>;
}

/** One call of `Harness.run`. Hooks block Claude before each tool and at each step boundary. */
export class ClaudeRun implements ProcessListener {
  readonly receipts: ReceiptTracker = new ReceiptTracker();
  #step = new OpenStep();
  #result: ResultFrame | undefined;
  #exitResult: { readonly cause: unknown } | undefined;
  #hasStarted = false;
  /** The prompt to send after Claude finishes an agent turn. */
  #deferredPrompt: { readonly id: string; readonly content: Block[] } | undefined;
  #isCompactionUnreported = false;
  #pendingEmit = Promise.resolve();
  #waiters: (() => void)[] = [];
  /** The input of each reported call that has not had an approval, by call id. */
  readonly #approvableInputs = new Map<string, unknown>();
  /** The tool name of each call that has started and has no result, by call id. */
  readonly #runningToolNames = new Map<string, string>();
  readonly #elicitations: ElicitationForwarder;

  constructor(
    readonly turn: TurnContext,
    private readonly process: ClaudeProcess,
    private readonly options: RunOptions,
  ) {
    this.#elicitations = new ElicitationForwarder(turn);
    turn.signal.addEventListener("abort", () => this.#notifyWaiters());
  }

  /** Resolves true if the process's history still matches the transcript. Otherwise the process must be terminated. */
  async runPrompt(): Promise<boolean> {
    const { turn, process } = this;
    const content = await loadMessageBlocks(turn, await attributeMessages(turn, turn.input));
    await turn.emit({ type: "saved", state: process.id }, { type: "stepStarted" });
    if (turn.input.length > 0)
      this.#deferredPrompt = { id: this.receipts.trackMessages(turn.input, "queued"), content };
    this.#hasStarted = process.listenerSlot.hasAgentTurn;
    // A busy Claude would treat the prompt as a steer, which cannot contain a PDF.
    if (!this.#hasStarted && !turn.signal.aborted) this.#sendDeferredPrompt();
    process.attachListener(this);
    await this.waitUntil(() => false);
    if (turn.signal.aborted) return this.#stopPrompt();
    if (!this.#result) throw await this.#handleExit();

    const failure = getPromptError(this.#result, this.#step);
    if (failure) {
      const returnedReports = failure instanceof HarnessError ? [] : this.receipts.createReturnedReports();
      await turn.emit(...this.#step.end(StepOutcome.CUT, this.#result.api_error_status), ...returnedReports);
      throw failure;
    }
    // After an error, Claude's history has an entry that the transcript lacks.
    if (!this.receipts.areAllDelivered || this.#result.is_error) await process.terminate();
    process.lastEntryId = this.#step.lastEntryId;
    const endReports: Report[] = isAtStepLimit(this.#result)
      ? [...this.#step.end(StepOutcome.ABANDONED), { type: "outOfSteps" }]
      : this.#step.end(StepOutcome.FINISHED);
    await turn.emit(...endReports, ...this.receipts.createReturnedReports());
    return process.isAlive;
  }

  /** Sends a steer as streaming input. */
  async sendSteer(steer: UserMessage): Promise<void> {
    const uuid = this.receipts.trackMessages([steer]);
    this.process.sendInput(uuid, preserveWhitespace(await loadMessageBlocks(this.turn, [steer])));
  }

  /** Resolves true once `condition` holds and all frames so far are stored, or false if the run ends first. */
  async waitUntil(condition: () => boolean): Promise<boolean> {
    const hasEnded = () => this.turn.signal.aborted || this.#result || this.#exitResult;
    while (!hasEnded() && !condition()) await this.#waitForChange();
    await this.#pendingEmit;
    return !hasEnded();
  }

  async onFrame(frame: Frame): Promise<void> {
    const reports = [...this.#readCompaction(frame), ...this.#applyFrame(frame)];
    this.#recordToolCalls(reports);
    if (this.#result) this.process.listenerSlot.detach(this);
    if (reports.length > 0) this.#pendingEmit = this.turn.emit(...reports);
    this.#notifyWaiters();
    await this.#pendingEmit;
  }

  onEnd(cause: unknown): void {
    this.#exitResult = { cause };
    this.#notifyWaiters();
  }

  async beforeTool({
    agent_id,
    tool_use_id: id,
    tool_name: name,
    tool_input: input,
  }: ToolHookInput): Promise<HookOutput> {
    // A subagent's calls are reported in the parent's step, so that they can be approved.
    if (agent_id) {
      const report = toToolCallReport({ id, name, input });
      this.#recordToolCalls([report]);
      await this.turn.emit(report);
    }
    const isReported = () => Boolean(agent_id) || this.#step.callIds.has(id);
    const isRunning = await this.waitUntil(() => isReported() || this.#step.response === "failed");
    if (!isRunning || !isReported()) return createDenial(skippedOutput);
    if (this.#step.isIncomplete) return createDenial(incompleteOutput);
    this.#step.startedCallIds.add(id);
    this.#runningToolNames.set(id, name);
    const permissionDecision = this.options.requiresApproval(name) ? "ask" : undefined;
    const updatedInput = getForegroundInput(name, input);
    if (updatedInput && isDeepStrictEqual(this.#approvableInputs.get(id), input))
      this.#approvableInputs.set(id, updatedInput);
    return { hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision, updatedInput } };
  }

  /** `input` is what the tool will receive. A hook or Claude itself may have changed it since the call was reported. */
  async checkPermission({ id, name, input }: Omit<ToolUse, "type">): Promise<Permission> {
    const { turn } = this;
    const matchesReport =
      this.#approvableInputs.has(id) && isDeepStrictEqual(this.#approvableInputs.get(id), input);
    this.#approvableInputs.delete(id);
    const { callId, isApproved } = matchesReport
      ? { callId: id, isApproved: await turn.approve(id) }
      : await requestPermission(turn, { tool: name, input });
    if (isApproved) return { behavior: "allow", updatedInput: input };
    return { behavior: "deny", message: turn.denialOf(callId).output };
  }

  async afterTools({ agent_id, tool_calls }: BatchHookInput): Promise<HookOutput> {
    if (agent_id) return {};
    const { turn } = this;
    const isRunning = await this.waitUntil(() =>
      tool_calls.every(({ tool_use_id }) => this.#step.resultCallIds.has(tool_use_id)),
    );
    if (!isRunning || this.#step.response !== "complete") return { continue: false };

    await turn.emit(...this.#step.end(StepOutcome.FINISHED));
    this.#step = new OpenStep();
    const steers = await attributeMessages(turn, await turn.take());
    const output = steers.length > 0 ? await this.options.steer(this, steers) : {};
    await turn.emit({ type: "stepStarted" });
    return turn.signal.aborted ? { continue: false } : output;
  }

  answerElicitation(elicitation: Elicitation): Promise<ElicitationResult> {
    const prefix = `mcp__${elicitation.serverName.replace(/[^\w-]/g, "_")}__`;
    const callIds = [...this.#runningToolNames].flatMap(([id, name]) => (name.startsWith(prefix) ? id : []));
    return this.#elicitations.requestAnswer(elicitation, callIds);
  }

  #sendDeferredPrompt(): void {
    if (this.#deferredPrompt) this.process.sendInput(this.#deferredPrompt.id, this.#deferredPrompt.content);
    this.#deferredPrompt = undefined;
  }

  /** Whether `result` ends a turn that Claude started by itself, and this run's input is still to be answered. */
  #isInputWaiting({ origin, is_error }: ResultFrame): boolean {
    const isAgentTurn = origin !== undefined && origin.kind !== "human";
    return isAgentTurn && !is_error && !this.turn.signal.aborted && this.receipts.hasProgress("queued");
  }

  #recordToolCalls(reports: readonly Report[]): void {
    for (const report of reports) {
      if (report.type === "toolCall") this.#approvableInputs.set(report.id, JSON.parse(report.arguments));
      if (report.type === "toolResult") this.#runningToolNames.delete(report.callId);
    }
  }

  /** Reports a compaction on the frame after its boundary, which is the summary as a user message. */
  #readCompaction(frame: Frame): Report[] {
    if (frame.parent_tool_use_id) return [];
    const followsBoundary = this.#isCompactionUnreported;
    this.#isCompactionUnreported = frame.type === "system" && frame.subtype === "compact_boundary";
    if (!followsBoundary) return [];
    const summary = frame.type === "user" ? formatBlocks(frame.message.content) : undefined;
    return [{ type: "contextCompacted", summary }];
  }

  #applyFrame(frame: Frame): Report[] {
    if (this.#result) return [];
    if (frame.type === "result" && this.#isInputWaiting(frame)) {
      this.#sendDeferredPrompt();
      return this.#startNextStep();
    }
    if (frame.type === "result") this.#result = frame;
    if (frame.type === "system" && frame.subtype === "init") return getUnavailableServerReports(frame);
    if (frame.type === "command_lifecycle") {
      this.#hasStarted = true;
      this.receipts.updateProgress(frame.command_uuid, frame.state);
    }
    if (frame.type === "system" && frame.subtype === "api_retry" && this.#step.callIds.size === 0) {
      return this.#startNextStep(frame.error_status);
    }
    if (frame.type === "stream_event" && !frame.parent_tool_use_id) {
      const isRetry = frame.event.type === "message_start" && this.#step.response !== "awaited";
      return [
        ...(isRetry ? this.#startNextStep() : []),
        ...(isModelOutputEvent(frame.event) ? this.receipts.takeDeliveredReports() : []),
        ...this.#step.applyFrame(frame),
      ];
    }
    const reports = this.#step.applyFrame(frame);
    // Claude returns an error for each tool that it aborts. The host records the precise outcome of those instead.
    return this.turn.signal.aborted ? reports.filter((report) => !isToolError(report)) : reports;
  }

  /** Starts a step that follows no tool call: a retry, the continuation of a truncated response, or a deferred prompt. */
  #startNextStep(errorStatus?: number | null): Report[] {
    const endReports = this.#step.end(this.#step.outcomeOnRetry, errorStatus);
    this.#step = new OpenStep();
    return [...endReports, { type: "stepStarted" }];
  }

  async #stopPrompt(): Promise<false> {
    if (this.#hasStarted) {
      this.process.interrupt().catch(() => {});
      const deadline = sleep(interruptTimeoutMs, true, { ref: false });
      while (!this.#result && !this.#exitResult)
        if (await Promise.race([deadline, this.#waitForChange()])) break;
    }
    await this.process.terminate();
    await this.turn.emit(
      ...this.#step.skipUnstartedCalls(),
      ...this.receipts.createReturnedReports(),
      ...(this.#step.usage ? this.#step.end(StepOutcome.CUT) : []),
    );
    return false;
  }

  async #handleExit(): Promise<Error> {
    const cause = this.#exitResult?.cause;
    if (!this.#hasStarted) {
      await this.turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED, refused: true });
      return createStartError(cause);
    }
    await this.turn.emit(...this.#step.skipUnstartedCalls(), ...this.receipts.createReturnedReports());
    return new HarnessLostError("Claude's process exited during a turn.", { cause });
  }

  #waitForChange(): Promise<void> {
    return new Promise((resolve) => this.#waiters.push(resolve));
  }

  #notifyWaiters(): void {
    for (const resolve of this.#waiters.splice(0)) resolve();
  }
}

function createDenial(permissionDecisionReason: string): HookOutput {
  return {
    hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason },
  };
}

/** Returns the input that keeps a subagent inside its turn, where its tool calls can be reported and approved. */
function getForegroundInput(toolName: string, input: unknown): object | undefined {
  const isBackgroundAgent = toolName === "Agent" && Object(input).run_in_background !== false;
  return isBackgroundAgent ? { ...Object(input), run_in_background: false } : undefined;
}

function getUnavailableServerReports({ mcp_servers = [] }: SystemFrame): Report[] {
  return mcp_servers
    .filter(({ status }) => status === "failed")
    .map(({ name }) => createUnavailableServerReport(name));
}

/** Whether the model has begun to answer. After an error, Claude synthesizes a `message_delta` with no reason. */
function isModelOutputEvent(event: StreamEvent): boolean {
  return (
    event.type === "content_block_start" || (event.type === "message_delta" && !!event.delta.stop_reason)
  );
}

function isToolError(report: Report): boolean {
  return report.type === "toolResult" && report.outcome === ToolOutcome.ERROR;
}

import type {
  PromptResponse,
  RequestPermissionOutcome,
  SessionUpdate,
  ToolCallUpdate,
} from "@agentclientprotocol/sdk";
import { FinishReason, StepOutcome } from "@midturn/protocol";
import { HarnessError, type TokenUsage } from "@midturn/sdk-server";
import type { PromptExchange } from "../stdio/agent-protocol.js";
import type { PromptBlock, PromptInput } from "../stdio/input.js";
import type { ThreadRun } from "../stdio/thread-run.js";
import { AgentMessages } from "./agent-messages.js";
import { type AcpClient, isOutputUpdate, type SessionListener } from "./client.js";
import { CompactionTracker } from "./compaction.js";
import type { PermissionRequest } from "./connection.js";
import { addUsage } from "./dialects/usage.js";
import type { AcpOptions } from "./options.js";
import { getPromptUsage, interpretRejection, interpretResponse, type PromptResult } from "./prompt-result.js";
import type { SteerChannel, SteerChannelFactory } from "./steering/channel.js";
import { ToolCallTracker } from "./tool-calls.js";

/** An agent ignores a cancellation that arrives before it has started on a prompt, so it is repeated. */
const cancelIntervalMs = 2_000;

/** ACP does not signal the end of a turn that the agent starts, so it ends after this long without an update. */
const agentTurnIdleMs = 2_000;

/** One `session/prompt`, or one turn that the agent has started. */
export class AcpExchange implements PromptExchange, SessionListener {
  readonly pullsSteers: boolean;
  readonly #toolCalls: ToolCallTracker;
  readonly #messages: AgentMessages;
  readonly #compactions: CompactionTracker;
  readonly #steerChannel: SteerChannel | undefined;
  /** The sum over the prompt's model requests, for an agent that reports each one. */
  #requestUsage: TokenUsage | undefined;
  #cancelTimer: NodeJS.Timeout | undefined;
  #cancelTime: number | undefined;
  /** Set during an agent turn. */
  #idleTimer: NodeJS.Timeout | undefined;
  /** Whether the agent has sent output for the prompt, and not responded yet. A cancellation then takes effect. */
  #isWorking = false;

  constructor(
    private readonly run: ThreadRun,
    private readonly client: AcpClient,
    { errorPattern, noticePattern }: AcpOptions,
    createSteerChannel: SteerChannelFactory | undefined,
  ) {
    const { errorChunkPattern } = client.dialect;
    this.#toolCalls = new ToolCallTracker(run);
    this.#compactions = new CompactionTracker(run, client.supportsCompaction);
    this.#messages = new AgentMessages(run, this.#toolCalls, {
      errorPattern,
      errorChunkPattern,
      noticePattern,
    });
    this.#steerChannel = createSteerChannel?.({
      run,
      sendPrompt: (blocks) => this.#requestPrompt(blocks),
      sendExtensionRequest: (method, params) =>
        client.connection.sendExtensionRequest(method, { sessionId: run.threadId, ...params }),
      cancel: () => client.connection.cancelPrompt(run.threadId),
    });
    this.pullsSteers = this.#steerChannel?.pullsSteers ?? false;
  }

  async sendPrompt({ blocks, messages }: PromptInput): Promise<void> {
    const { run, client } = this;
    client.trafficLog.sessionIds.set(run.threadId, run.turn.sessionId);
    const listenerSlot = client.getListenerSlot(run.threadId);
    client.completedSessionIds.delete(run.threadId);
    listenerSlot.attach(this);
    const response = this.#requestPrompt(this.#escapeCommands(blocks)).finally(() => {
      this.#isWorking = false;
    });
    const [result] = await Promise.allSettled([this.#steerChannel?.waitUntilIdle?.(response) ?? response]);
    clearInterval(this.#cancelTimer);
    if (this.#cancelTime) client.delayNextRun(run.threadId, performance.now() - this.#cancelTime);
    else if (result.status === "rejected") client.delayNextRun(run.threadId, 0);
    else client.completedSessionIds.add(run.threadId);
    listenerSlot.detach(this);
    const errorText = this.#messages.finish();
    this.#toolCalls.reportRunningCalls();
    const ending =
      result.status === "rejected"
        ? interpretRejection(result.reason, errorText, client.dialect)
        : interpretResponse(result.value, errorText);
    const usage = (result.status === "fulfilled" && getPromptUsage(result.value)) || this.#requestUsage;
    this.#endPrompt(
      ending,
      usage,
      messages.map(({ id }) => id),
    );
  }

  async followAgentTurn(): Promise<void> {
    const { run, client } = this;
    const listenerSlot = client.getListenerSlot(run.threadId);
    const idle = Promise.withResolvers<void>();
    this.#idleTimer = setInterval(
      () => (run.isAborted || !this.#toolCalls.hasOpenCall) && idle.resolve(),
      agentTurnIdleMs,
    );
    listenerSlot.attach(this);
    try {
      await client.process.raceExit(idle.promise);
    } finally {
      clearInterval(this.#idleTimer);
      clearInterval(this.#cancelTimer);
      if (run.isAborted) client.completedSessionIds.delete(run.threadId);
      listenerSlot.detach(this);
    }
    this.#messages.finish();
    this.#toolCalls.reportRunningCalls();
    if (!run.isAborted) run.report({ type: "stepEnded" });
  }

  #requestPrompt(blocks: readonly PromptBlock[]): Promise<PromptResponse> {
    return this.client.connection.sendRequest("session/prompt", {
      sessionId: this.run.threadId,
      prompt: [...blocks],
    });
  }

  #endPrompt(ending: PromptResult, usage: TokenUsage | undefined, messageIds: string[]): void {
    const { run } = this;
    if (run.isAborted) {
      if (usage) run.report({ type: "stepEnded", outcome: StepOutcome.CUT, usage });
      return;
    }
    if ("error" in ending) {
      run.skipRemainingPrompts();
      // The agent may keep a failed prompt in its history. Without a step, a `HarnessError` would deny that.
      if (ending.error instanceof HarnessError) {
        run.report({ type: "stepEnded", outcome: StepOutcome.CUT, finishReason: "error", usage });
      }
      throw ending.error;
    }

    const { finishReason } = ending;
    run.saveThread();
    run.report({ type: "stepEnded", finishReason, usage });
    if (finishReason !== FinishReason.STOP) run.skipRemainingPrompts();
    if (finishReason !== "max_turn_requests") return;
    // The host infers no receipts at a step limit. The model has read the prompt, but possibly not a steer.
    run.report({ type: "delivered", messageIds }, { type: "outOfSteps" });
  }

  async sendSteer({ blocks }: PromptInput): Promise<boolean> {
    // No prompt is running in an agent turn, so the steer becomes the next one.
    if (this.#idleTimer) return false;
    return this.#steerChannel?.sendSteer(this.#escapeCommands(blocks)) ?? false;
  }

  async drainSteers(): Promise<readonly PromptBlock[]> {
    return this.#steerChannel?.drainSteers?.() ?? [];
  }

  cancel(): void {
    const cancelPrompt = () => this.client.connection.cancelPrompt(this.run.threadId);
    cancelPrompt();
    this.#cancelTime = performance.now();
    // An unnecessary repetition could arrive after the prompt has ended, and affect the next one.
    let isEffective = this.#isWorking;
    this.#cancelTimer = setInterval(() => {
      if (!isEffective || !this.#isWorking) cancelPrompt();
      isEffective = this.#isWorking;
    }, cancelIntervalMs).unref();
  }

  async handlePermissionRequest({ toolCall, options }: PermissionRequest): Promise<RequestPermissionOutcome> {
    this.#messages.endMessage();
    const isApproved = await this.#toolCalls
      .requestApproval(this.#addToolName(toolCall))
      .catch((error) => this.run.fail(error));
    if (!isApproved) this.#steerChannel?.handleDenial?.();
    // An approval covers one call, so only a `_once` option is ever selected.
    const option = options.find(({ kind }) => kind === (isApproved ? "allow_once" : "reject_once"));
    if (!option || this.run.isAborted) return { outcome: "cancelled" };
    return { outcome: "selected", optionId: option.optionId };
  }

  handleUpdate(agentUpdate: SessionUpdate): void {
    const { dialect } = this.client;
    const update = dialect.normalizeUpdate?.(agentUpdate) ?? agentUpdate;
    const usage = dialect.getRequestUsage?.(update);
    if (usage) this.#requestUsage = addUsage(this.#requestUsage, usage);
    if (dialect.isResponseFailure?.(update)) this.#messages.failResponse();
    this.#steerChannel?.handleUpdate?.(update);
    this.#isWorking ||= isOutputUpdate(update);
    this.#idleTimer?.refresh();

    switch (update.sessionUpdate) {
      case "agent_message_chunk":
        this.#messages.addText(update);
        break;
      case "agent_thought_chunk":
        this.#messages.addReasoning(update);
        break;
      case "session_info_update":
        this.#messages.handleSessionInfo(update);
        break;
      case "tool_call":
      case "tool_call_update":
        this.run.saveThread();
        this.#messages.endMessage();
        this.#toolCalls.handleUpdate(this.#addToolName(update));
        break;
      case "compaction_update":
        this.#compactions.handleUpdate(update);
        break;
      case "compaction_summary_chunk":
        this.#compactions.addSummaryChunk(update);
        break;
      case "plan":
      case "notice":
        this.run.report({ type: "custom", name: `acp.${update.sessionUpdate}`, value: update });
        break;
    }
  }

  handleError(error: unknown): void {
    this.run.fail(error);
  }

  #addToolName(toolCall: ToolCallUpdate): ToolCallUpdate {
    return { ...toolCall, name: toolCall.name ?? this.client.dialect.getToolName?.(toolCall) };
  }

  /** An agent would execute text such as "/logout" as a command instead of sending it to the model. */
  #escapeCommands(blocks: readonly PromptBlock[]): PromptBlock[] {
    const { commandPattern = /^\s*\// } = this.client.dialect;
    return blocks.map((block) =>
      block.type === "text" && commandPattern.test(block.text)
        ? { type: "text", text: `The user wrote:\n${block.text}` }
        : block,
    );
  }
}

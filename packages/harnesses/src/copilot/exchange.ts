import { FinishReason } from "@midturn/protocol";
import { type HarnessError, toProviderError } from "@midturn/sdk-server";
import type { PromptExchange } from "../stdio/agent-protocol.js";
import { createReturnedReport, type PromptInput } from "../stdio/input.js";
import type { ThreadRun } from "../stdio/thread-run.js";
import type { CopilotClient } from "./client.js";
import type { SessionEvent, SessionEventData } from "./events.js";
import { OutputTracker } from "./output.js";

/** One `session.send` or one agent turn, and its steers, until the session is idle. */
export class CopilotExchange implements PromptExchange {
  readonly #output: OutputTracker;
  /** Input that the agent has accepted but not added to its history, by its message id. */
  readonly #pendingInputs = new Map<string, PromptInput>();
  /** The ids of the messages in the agent's history. An event can precede the response that has its id. */
  readonly #recordedIds = new Set<string | undefined>();
  #pendingSend: Promise<unknown> = Promise.resolve();
  #idleEvent = Promise.withResolvers<void>();
  #isIdle = false;
  #error: HarnessError | undefined;

  constructor(
    private readonly run: ThreadRun,
    private readonly client: CopilotClient,
  ) {
    this.#output = new OutputTracker(run);
  }

  sendPrompt(input: PromptInput): Promise<void> {
    return this.#followTurn(input);
  }

  followAgentTurn(): Promise<void> {
    return this.#followTurn();
  }

  async #followTurn(input?: PromptInput): Promise<void> {
    const { run, client } = this;
    client.trafficLog.sessionIds.set(run.threadId, run.turn.sessionId);
    const listenerSlot = client.getListenerSlot(run.threadId);
    const listener = (event: SessionEvent) => {
      try {
        this.#handleEvent(event);
      } catch (error) {
        run.fail(error);
      }
    };
    listenerSlot.attach(listener);
    try {
      if (input) await this.#sendInput(input, "enqueue");
      await this.#waitUntilIdle();
    } finally {
      this.#isIdle = true;
      listenerSlot.detach(listener);
    }

    const droppedMessages = [...this.#pendingInputs.values()].flatMap(({ messages }) => messages);
    if (droppedMessages.length > 0) run.report(createReturnedReport(droppedMessages));
    const { finishReason } = this.#output;
    if (finishReason === FinishReason.LENGTH || finishReason === FinishReason.CONTENT_FILTER) {
      run.skipRemainingPrompts();
    } else if (this.#error && !run.isAborted) {
      run.skipRemainingPrompts();
      throw this.#error;
    }
  }

  async sendSteer(input: PromptInput): Promise<boolean> {
    await this.#pendingSend;
    if (this.#isIdle || this.#error || this.run.isAborted) return false;
    await this.#sendInput(input, "immediate");
    return true;
  }

  cancel(): void {
    // A lost connection is reported by `sendPrompt`.
    this.#pendingSend.then(() => this.#sendRequest("session.abort")).catch(() => {});
  }

  #sendRequest<Result>(method: string, params?: object): Promise<Result> {
    return this.client.sendRequest(method, { sessionId: this.run.threadId, ...params });
  }

  #sendInput(input: PromptInput, mode: "enqueue" | "immediate"): Promise<unknown> {
    const prompt = input.blocks.flatMap((block) => (block.type === "text" ? block.text : [])).join("\n\n");
    const attachments = input.blocks.flatMap((block) =>
      block.type === "image" ? { ...block, type: "blob" } : [],
    );
    const request = this.#sendRequest<{ messageId: string }>("session.send", { prompt, attachments, mode });
    this.#pendingSend = request.then(({ messageId }) => {
      this.#pendingInputs.set(messageId, input);
      this.#reportReceipts();
    });
    return this.#pendingSend;
  }

  /** A steer that arrives just after `session.idle` starts the agent again, so one such event is not sufficient. */
  async #waitUntilIdle(): Promise<void> {
    for (;;) {
      await this.client.process.raceExit(this.#idleEvent.promise);
      this.#idleEvent = Promise.withResolvers();
      await this.#pendingSend;
      if (!this.#isIdle) continue;
      if (this.#pendingInputs.size === 0) return;
      if (this.run.isAborted || this.#error) {
        await this.#sendRequest("session.queue.clear");
        if (this.#isIdle) return;
      }
    }
  }

  #reportReceipts(): void {
    for (const [messageId, { messages }] of this.#pendingInputs) {
      if (!this.#recordedIds.has(messageId)) continue;
      this.#pendingInputs.delete(messageId);
      this.run.saveThread();
      this.run.report({ type: "delivered", messageIds: messages.map(({ id }) => id) });
    }
  }

  #handleEvent({ type, data, agentId }: SessionEvent): void {
    const output = this.#output;
    // A subagent's output reaches the transcript as the result of its tool call.
    if (agentId && type !== "permission.requested") return;
    switch (type) {
      case "user.message":
        if (this.#isIdle && this.run.isAborted) this.cancel();
        this.#isIdle = false;
        this.#recordedIds.add(data.messageId);
        this.#reportReceipts();
        break;
      case "assistant.message_delta":
        output.addDelta("text", data.deltaContent);
        break;
      case "assistant.reasoning_delta":
        output.addDelta("reasoning", data.deltaContent);
        break;
      case "assistant.usage":
        output.completeResponse(data);
        break;
      case "assistant.message":
        output.addMessage(data);
        break;
      case "assistant.turn_end":
        output.endStep();
        break;
      case "assistant.turn_retry":
      case "model.call_failure":
        output.abandonStep();
        break;
      case "tool.execution_complete":
        output.addToolResult(data);
        break;
      case "permission.requested":
        if (!data.resolvedByHook) this.#answerPermissionRequest(data).catch((error) => this.run.fail(error));
        break;
      case "session.compaction_complete":
        if (data.success) {
          this.run.report({
            type: "custom",
            name: "copilot.compaction",
            value: { summary: data.summaryContent },
          });
        }
        break;
      case "session.info":
      case "session.warning":
        this.run.report({ type: "custom", name: "copilot.notice", value: { title: data.message } });
        break;
      case "session.error":
        this.#error = toProviderError(data);
        break;
      case "session.idle":
        this.#isIdle = true;
        this.#idleEvent.resolve();
        break;
    }
  }

  async #answerPermissionRequest({
    requestId,
    permissionRequest,
  }: SessionEventData<"permission.requested">): Promise<void> {
    const isApproved = await this.#output.requestApproval(permissionRequest);
    // Send the steers that the approval blocked first, so that a fast tool cannot finish before they arrive.
    if (!this.run.isAborted) await this.run.forwardSteers();
    // `session.abort` discards the request.
    if (this.run.isAborted) return;
    // Without `feedback`, a rejection ends the prompt.
    const result = isApproved
      ? { kind: "approve-once" }
      : { kind: "reject", feedback: "The user denied this call." };
    await this.#sendRequest("session.permissions.handlePendingPermissionRequest", { requestId, result });
  }
}

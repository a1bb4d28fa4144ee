import { FailureCode } from "@midturn/protocol";
import { HarnessError, type TurnContext } from "@midturn/sdk-server";
import { JSONRPCErrorException } from "json-rpc-2.0";
import { createUnavailableServerReport, ElicitationForwarder, type ElicitationResult } from "../agent-mcp.js";
import type { PromptExchange } from "../stdio/agent-protocol.js";
import { createReturnedReport, type PromptInput } from "../stdio/input.js";
import type { ThreadRun } from "../stdio/thread-run.js";
import type { CodexClient, CodexThread, ThreadListener } from "./client.js";
import { getIncompleteReason, toHarnessError } from "./failure.js";
import { OutputTracker } from "./output.js";
import type { CodexTurn, ElicitationRequest, ServerMessage } from "./protocol.js";
import { ReceiptTracker } from "./receipts.js";

/** Runs one Codex turn, and converts its notifications to reports. */
export class CodexExchange implements PromptExchange {
  readonly #thread: CodexThread;
  readonly #elicitations: ElicitationForwarder;
  readonly #output: OutputTracker;
  readonly #receipts: ReceiptTracker;
  /** The turn's id, or undefined if it never started. Codex rejects a steer or an interrupt before this resolves. */
  readonly #turnStarted = Promise.withResolvers<string | undefined>();
  readonly #turnCompleted = Promise.withResolvers<CodexTurn>();
  /** The start and the end of the compaction that precedes the turn, while it runs. Codex runs it as another turn. */
  #compaction: Record<"turn/started" | "turn/completed", PromiseWithResolvers<CodexTurn>> | undefined;
  #pendingSteer: Promise<unknown> | undefined;
  #isInterrupted = false;
  readonly #listener: ThreadListener = (message) => {
    try {
      return this.#handleMessage(message);
    } catch (error) {
      return void this.run.fail(error);
    }
  };

  constructor(
    private readonly run: ThreadRun,
    private readonly client: CodexClient,
    trustedServers: readonly string[],
  ) {
    this.#thread = client.getThread(run.threadId);
    this.#elicitations = new ElicitationForwarder(run.turn);
    this.#output = new OutputTracker(run, trustedServers);
    this.#receipts = new ReceiptTracker(run);
  }

  sendPrompt(input: PromptInput): Promise<void> {
    const { run } = this;
    return this.#runWithListener(async () => {
      const { hasCompletedPrompt, unavailableServers } = this.#thread;
      this.#thread.hasCompletedPrompt = false;
      if (unavailableServers.length > 0) run.report(...unavailableServers.map(createUnavailableServerReport));
      if (!hasCompletedPrompt && (await hasUnresolvedOverflow(run.turn))) await this.#compactThread();
      if (run.isAborted) return run.report(createReturnedReport(input.messages));
      const rejection = await this.#sendInput("turn/start", input);
      if (rejection)
        throw new HarnessError("provider_refused", `Codex rejected the message: ${rejection.message}`);
      await this.#waitForTurnEnd();
    });
  }

  followAgentTurn(): Promise<void> {
    this.#receipts.skipOpeningInput();
    return this.#runWithListener(() => this.#waitForTurnEnd());
  }

  async sendSteer(input: PromptInput): Promise<boolean> {
    const expectedTurnId = await this.#turnStarted.promise;
    if (!expectedTurnId) return false;
    this.#pendingSteer = this.#sendInput("turn/steer", input, { expectedTurnId });
    return !(await this.#pendingSteer);
  }

  cancel(): void {
    const { threadId } = this.run;
    const turnStarted = this.#compaction?.["turn/started"].promise.then(({ id }) => id);
    // `turn/interrupt` fails only if the turn has already ended.
    Promise.all([turnStarted ?? this.#turnStarted.promise, this.#receipts.waitUntilSafeToInterrupt()])
      .then(([turnId]) => {
        this.#isInterrupted = true;
        return turnId && this.client.sendRequest("turn/interrupt", { threadId, turnId });
      })
      .catch(() => {});
  }

  /** Handles the thread's messages until `task` settles or the Codex turn completes. */
  async #runWithListener(task: () => Promise<void>): Promise<void> {
    this.#thread.listenerSlot.attach(this.#listener);
    try {
      await task();
    } finally {
      this.#turnStarted.resolve(undefined);
      this.#thread.listenerSlot.detach(this.#listener);
    }
  }

  async #waitForTurnEnd(): Promise<void> {
    const { run } = this;
    const { status, error } = await this.client.process.raceExit(this.#turnCompleted.promise);
    await this.#pendingSteer;
    this.#thread.hasCompletedPrompt = status === "completed";
    const isIncomplete = error && !this.#output.isCompacting && getIncompleteReason(error);
    if (isIncomplete) run.skipRemainingPrompts();
    else if (status === "failed" && error) throw toHarnessError(error);
    this.#receipts.returnDroppedInput(status === "interrupted");
    if (status !== "completed" && !isIncomplete && !run.isAborted)
      throw new Error(`The Codex turn ended with status "${status}".`);
  }

  /** Compacts the thread. If that fails, the turn still starts, and reports its own error. */
  async #compactThread(): Promise<void> {
    const { client, run } = this;
    if (run.isAborted) return;
    this.#compaction = { "turn/started": Promise.withResolvers(), "turn/completed": Promise.withResolvers() };
    try {
      await client.sendRequest("thread/compact/start", { threadId: run.threadId });
      await client.process.raceExit(this.#compaction["turn/completed"].promise);
    } catch (error) {
      if (!(error instanceof JSONRPCErrorException)) throw error;
    } finally {
      this.#compaction = undefined;
    }
  }

  /** Returns Codex's error response if it rejects `promptInput`. */
  async #sendInput(method: string, promptInput: PromptInput, params?: object): Promise<Error | undefined> {
    const { threadId } = this.run;
    const clientUserMessageId = this.#receipts.trackInput(promptInput);
    const input = promptInput.blocks.map((block) =>
      block.type === "text" ? block : { type: "image", url: `data:${block.mimeType};base64,${block.data}` },
    );
    try {
      return void (await this.client.sendRequest(method, {
        threadId,
        clientUserMessageId,
        input,
        ...params,
      }));
    } catch (error) {
      if (!(error instanceof JSONRPCErrorException)) throw error;
      this.#receipts.markRejected(clientUserMessageId);
      return error;
    }
  }

  #handleMessage({ method, params }: ServerMessage): Promise<object> | undefined {
    const output = this.#output;
    if (this.#compaction && (method === "turn/started" || method === "turn/completed")) {
      output.discardCompaction();
      return void this.#compaction[method].resolve(params.turn);
    }
    switch (method) {
      case "turn/started":
        return void this.#turnStarted.resolve(params.turn.id);
      case "turn/completed":
        output.finishStep();
        this.#thread.listenerSlot.detach(this.#listener);
        return void this.#turnCompleted.resolve(params.turn);
      case "item/started":
        if (params.item.type !== "userMessage") this.#receipts.leaveStepBoundary();
        return void output.startItem(params.item);
      case "item/completed":
        if (params.item.type === "userMessage")
          return void this.#receipts.markRecorded(params.item.clientId ?? "");
        return void output.completeItem(params.item);
      case "item/agentMessage/delta":
        return void output.addDelta("text", params.itemId, params.delta);
      case "item/reasoning/textDelta":
      case "item/reasoning/summaryTextDelta":
        return void output.addDelta("reasoning", params.itemId, params.delta);
      case "item/commandExecution/outputDelta":
        return void output.addCommandOutput(params.itemId, params.delta);
      case "thread/tokenUsage/updated":
        // Codex also reports usage for an interrupted step, after which it records no more input.
        if (!(this.#isInterrupted && output.hasOpenItem)) this.#receipts.enterStepBoundary();
        return void output.endResponse(this.#thread.usageTracker.readUsage(params.tokenUsage));
      case "error":
        return void output.failStep(params.willRetry, getIncompleteReason(params.error));
      case "item/commandExecution/requestApproval":
      case "item/fileChange/requestApproval":
        return this.#getDecision(output.requestItemApproval(params)).then((decision) => ({ decision }));
      case "item/mcpToolCall/progress":
        return void output.reportProgress(params.itemId, params.message);
      case "mcpServer/elicitation/request":
        if (!params._meta?.codex_approval_kind) return this.#answerElicitation(params);
        return this.#getDecision(output.requestMcpApproval(params)).then((action) => ({ action }));
      case "item/permissions/requestApproval": {
        const { reason, permissions } = params;
        return this.#getDecision(this.run.requestPermission({ reason, permissions })).then((decision) => ({
          permissions: decision === "accept" ? permissions : {},
          scope: "turn",
        }));
      }
      default:
        return undefined;
    }
  }

  async #answerElicitation(request: ElicitationRequest): Promise<ElicitationResult> {
    const result = await this.#elicitations.requestAnswer(
      request,
      this.#output.getMcpCallIds(request.serverName),
    );
    return (await this.#prepareToRespond()) ? result : { action: "cancel" };
  }

  async #getDecision(approval: Promise<boolean>): Promise<"accept" | "decline" | "cancel"> {
    const isApproved = await approval.catch((error) => this.run.fail(error));
    if (!(await this.#prepareToRespond())) return "cancel";
    return isApproved ? "accept" : "decline";
  }

  /** Waits until it is safe to respond to an approval or elicitation request. Returns false if the run was aborted. */
  async #prepareToRespond(): Promise<boolean> {
    const { run } = this;
    // Send the steers that the request blocked first, so that a fast tool cannot finish before they arrive.
    if (!run.isAborted) await run.forwardSteers();
    if (!run.isAborted) return true;
    // An earlier response would let Codex send another model request before it handles the interrupt.
    await this.client.process.raceExit(this.#turnCompleted.promise);
    return false;
  }
}

/**
 * Returns whether the previous turn failed with an overflow, and no compaction has followed. Codex compacts by its
 * own token count, which an overflow can reset, so without a requested compaction every later turn could fail too.
 */
async function hasUnresolvedOverflow(turn: TurnContext): Promise<boolean> {
  let hasOverflowed = false;
  for await (const { entry } of turn.history()) {
    if (entry.case === "turnEnded")
      hasOverflowed = entry.value.failure?.code === FailureCode.CONTEXT_OVERFLOW;
    if (entry.case === "contextCompacted") hasOverflowed = false;
  }
  return hasOverflowed;
}

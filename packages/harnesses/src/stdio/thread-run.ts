import { HarnessError, type Report, type TurnContext } from "@midturn/sdk-server";
import { requestPermission } from "../permission-request.js";
import type { PromptExchange } from "./agent-protocol.js";
import {
  createReturnedReport,
  getDenialNote,
  hasOnlyContext,
  joinInputs,
  loadInput,
  type PromptInput,
} from "./input.js";
import type { ListenerSlot } from "./listener-slot.js";
import type { StdioProcess } from "./stdio-process.js";

/** The timeout after which an agent that ignores a cancellation is terminated, so that its session is not blocked. */
const cancelTimeoutMs = 30_000;

/** One call of `Harness.run`, in a loaded thread. */
export class ThreadRun {
  readonly #abortController = new AbortController();
  readonly #errors: unknown[] = [];
  /** Input for the next prompt: the initial input, then any that the running prompt did not accept. */
  readonly #pendingInputs: PromptInput[] = [];
  #exchange: PromptExchange | undefined;
  #steerQueue: Promise<unknown> = Promise.resolve();
  #isThreadSaved: boolean;
  #isLastPrompt = false;

  constructor(
    readonly turn: TurnContext,
    private readonly process: StdioProcess,
    readonly threadId: string,
  ) {
    this.#isThreadSaved = turn.saved === threadId;
    turn.signal.addEventListener("abort", () => this.#abortController.abort());
  }

  /** Whether the turn was stopped or the run has failed. */
  get isAborted(): boolean {
    return this.#abortController.signal.aborted;
  }

  /**
   * Prompts the agent with `initialInput`, then again with any steers that the previous prompt rejected. If the
   * agent has started a turn by itself, this reports that turn, and sends the input as a steer.
   */
  async runPrompts(
    initialInput: PromptInput,
    createExchange: () => PromptExchange,
    listenerSlot?: ListenerSlot<unknown>,
  ): Promise<void> {
    const pendingInputs = this.#pendingInputs;
    if (initialInput.messages.length > 0) pendingInputs.push(initialInput);
    let hasNextPrompt = pendingInputs.length > 0 || listenerSlot?.hasAgentTurn;
    while (hasNextPrompt && !this.isAborted && !this.#isLastPrompt) {
      await this.#runPrompt(
        joinInputs(pendingInputs.splice(0)),
        createExchange(),
        listenerSlot?.hasAgentTurn,
      );
      hasNextPrompt = !pendingInputs.every(hasOnlyContext);
    }
    // A `HarnessError` already implies `returned`, and also attaches the failure to the messages.
    const isReturnImplied = this.#errors[0] instanceof HarnessError && !this.#isLastPrompt;
    const mustReturnInput = pendingInputs.length > 0 && !isReturnImplied;
    if (mustReturnInput) await this.turn.emit(createReturnedReport(joinInputs(pendingInputs).messages));
    if (this.#errors.length > 0) throw this.#errors[0];
  }

  /** Ends the run after the current prompt. Input that the agent has not accepted returns to the host. */
  skipRemainingPrompts(): void {
    this.#isLastPrompt = true;
  }

  /** Emits `reports` in order, without waiting. A storage error fails the run. */
  report(...reports: Report[]): void {
    this.turn.emit(...reports).catch((error) => this.fail(error));
  }

  /** Stores the thread id, so that later turns resume the thread. Call it once the thread holds any input. */
  saveThread(): void {
    if (!this.#isThreadSaved) this.report({ type: "saved", state: this.threadId });
    this.#isThreadSaved = true;
  }

  /** Cancels the prompt. `runPrompts` rejects with the first `error` once the agent has stopped. */
  fail(error: unknown): void {
    this.#errors.push(error);
    this.#abortController.abort();
  }

  /** Requests approval for a reported tool call, and returns whether it may run. */
  async requestApproval(callId: string): Promise<boolean> {
    return this.#applyDecision(callId, await this.turn.approve(callId));
  }

  /** Requests approval for an action that no reported tool call describes, and returns whether it may run. */
  async requestPermission(details: object): Promise<boolean> {
    const { callId, isApproved } = await requestPermission(this.turn, details);
    return this.#applyDecision(callId, isApproved);
  }

  /** Takes the waiting steers, and resolves after they have been sent or deferred to the next prompt. */
  async forwardSteers(): Promise<void> {
    await this.#enqueueSteer(async () => {
      const messages = await this.turn.take();
      return messages.length > 0 ? loadInput(this.turn, messages) : undefined;
    });
  }

  async #applyDecision(callId: string, isApproved: boolean): Promise<boolean> {
    if (isApproved) return !this.isAborted;
    const note = getDenialNote(this.turn, callId);
    if (note) await this.#enqueueSteer(async () => note);
    return false;
  }

  async #runPrompt(input: PromptInput, exchange: PromptExchange, isAgentTurn = false): Promise<void> {
    const { signal } = this.#abortController;
    let cancelTimer: NodeJS.Timeout | undefined;
    const cancelPrompt = () => {
      cancelTimer = setTimeout(() => void this.process.terminate(), cancelTimeoutMs);
      exchange.cancel();
    };
    signal.addEventListener("abort", cancelPrompt);
    this.#exchange = exchange;

    const agentTurnEnded = isAgentTurn ? exchange.followAgentTurn?.() : undefined;
    const promptEnded = (agentTurnEnded ?? exchange.sendPrompt(input))
      .finally(() => {
        this.#exchange = undefined;
        signal.removeEventListener("abort", cancelPrompt);
        clearTimeout(cancelTimer);
      })
      .catch((error) => this.fail(error));
    if (agentTurnEnded && input.blocks.length > 0) await this.#enqueueSteer(async () => input);
    const waitForSteer = () => Promise.race([promptEnded, this.turn.waitForSteer()]);
    while (!exchange.pullsSteers && !this.isAborted && (await waitForSteer())) await this.forwardSteers();
    await promptEnded;
    await this.#steerQueue;
  }

  // To preserve order, steers are sent one at a time, and none is sent after one was deferred.
  async #enqueueSteer(getInput: () => Promise<PromptInput | undefined>): Promise<void> {
    this.#steerQueue = this.#steerQueue
      .then(async () => {
        const input = await getInput();
        if (!input) return;
        const canSteer = this.#pendingInputs.length === 0 && !this.isAborted;
        if (!(canSteer && (await this.#exchange?.sendSteer(input)))) this.#pendingInputs.push(input);
      })
      .catch((error) => this.fail(error));
    await this.#steerQueue;
  }
}

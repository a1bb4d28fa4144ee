import { randomUUID } from "node:crypto";
import { setTimeout } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import type { ToolCallUpdate } from "@agentclientprotocol/sdk";
import { ToolOutcome } from "@midturn/protocol";
import type { ThreadRun } from "../stdio/thread-run.js";
import { getInput, ToolCallState } from "./tool-call-state.js";

/** How long to wait for a call's arguments before reporting it without them. Later arguments supersede the report. */
const inputTimeoutMs = 500;

const supersededOutput = "The tool was not run with these arguments: the agent changed the arguments.";

/** A tool call as recorded in the transcript. */
interface ReportedCall {
  readonly id: string;
  readonly name: string;
  readonly arguments: unknown;
  readonly input: unknown;
}

interface TrackedCall {
  readonly state: ToolCallState;
  readonly inputReceived: PromiseWithResolvers<void>;
  /** Every input that the user has approved for this call. */
  readonly approvedInputs: unknown[];
  reported?: ReportedCall;
  /** `open` while the approval of `reported` is unanswered. */
  approval?: "requested" | "open" | "answered";
  hasResult?: boolean;
}

/**
 * Converts an agent's mutable tool calls into immutable transcript entries, and ensures that an approval
 * applies only to the arguments that the user saw.
 */
export class ToolCallTracker {
  readonly #calls = new Map<string, TrackedCall>();

  constructor(private readonly run: ThreadRun) {}

  /** Whether a reported call has no result yet. */
  get hasOpenCall(): boolean {
    return this.#calls.values().some(({ reported, hasResult }) => reported && !hasResult);
  }

  /** Handles a `tool_call` or a `tool_call_update`. */
  handleUpdate(update: ToolCallUpdate): void {
    const call = this.#getCall(update.toolCallId);
    if (call.hasResult) return;
    const { state } = call;
    state.applyUpdate(update);
    const { status } = state.fields;
    const isFinished = status === "completed" || status === "failed";
    if (state.input !== undefined || isFinished) call.inputReceived.resolve();

    // A call that returns to `pending` is about to be submitted for approval again.
    if (update.status !== "pending" && hasUnapprovedInput(call)) this.#failUnapprovedCall(call);

    // Arguments can span several updates, so a report is revised only on completion or during an open approval.
    if (isFinished || call.approval === "open" || (!call.reported && state.input !== undefined)) {
      this.#reportCall(call);
    } else if (update.status === "in_progress" && !call.reported) {
      void this.#waitForInput(call).then(() => call.reported || this.#reportCall(call));
    }
    if (isFinished) this.#reportResult(call);
  }

  /** Reports running calls that still wait for their arguments, so that they precede later output. */
  reportRunningCalls(): void {
    for (const call of this.#calls.values()) {
      if (!call.reported && call.state.fields.status === "in_progress") this.#reportCall(call);
    }
  }

  /** Handles the `toolCall` of a permission request, and returns whether the user approved it. */
  async requestApproval(update: ToolCallUpdate): Promise<boolean> {
    const call = this.#getCall(update.toolCallId);
    // A second request is for an additional permission, such as network access. An input that omits some of the call's
    // fields describes the request, and does not replace the call's arguments.
    if (call.approval || call.hasResult || omitsFields(getInput(update), call.state.input)) {
      return this.#requestSeparateApproval(call, update);
    }
    call.approval = "requested";
    call.state.applyUpdate(update);
    call.state.input = getInput(update) ?? call.state.input;
    if (call.state.input === undefined) await this.#waitForInput(call);

    call.approval = "open";
    let displayedCall: ReportedCall;
    let isApproved: boolean;
    // Superseding a call cancels its approval, and an answer that races with the cancellation is ignored.
    do {
      displayedCall = this.#reportCall(call);
      isApproved = await this.run.requestApproval(displayedCall.id);
    } while (displayedCall !== call.reported && !call.hasResult && !this.run.isAborted);
    call.approval = "answered";

    if (displayedCall !== call.reported) return false;
    if (isApproved) call.approvedInputs.push(displayedCall.input);
    else call.hasResult = true;
    return isApproved;
  }

  /** Requests approval as a separate `request_permission` call, which shows the call's input and the request's. */
  async #requestSeparateApproval(call: TrackedCall, update: ToolCallUpdate): Promise<boolean> {
    const { state } = call;
    const { input } = state;
    const requestInput = getInput(update) ?? input;
    const { title, content, locations } = update;
    call.approval ??= "requested";
    const isApproved = await this.run.requestPermission({
      tool: state.name,
      input,
      ...(!isDeepStrictEqual(requestInput, input) && { request: requestInput }),
      title,
      content,
      locations,
    });
    const displayedInputs = [input, requestInput];
    if (
      !isApproved ||
      !displayedInputs.some((displayedInput) => isDeepStrictEqual(displayedInput, state.input))
    )
      return false;
    call.approvedInputs.push(...displayedInputs);
    return true;
  }

  #getCall(id: string): TrackedCall {
    return this.#calls.getOrInsertComputed(id, () => ({
      state: new ToolCallState(id),
      inputReceived: Promise.withResolvers(),
      approvedInputs: [],
    }));
  }

  async #waitForInput({ inputReceived }: TrackedCall): Promise<void> {
    await Promise.race([inputReceived.promise, setTimeout(inputTimeoutMs, undefined, { ref: false })]);
  }

  /** Reports the call's current arguments. If they differ from an earlier report, that one is closed as skipped. */
  #reportCall(call: TrackedCall): ReportedCall {
    const { state, reported: previous } = call;
    if (previous && !isOutdated(previous, call)) return previous;
    const { name, input } = state;
    const id = previous ? randomUUID() : state.id;
    call.reported = { id, name, input, arguments: state.arguments };
    this.run.report({ type: "toolCall", id, name, arguments: JSON.stringify(state.arguments) });
    if (previous) {
      this.run.report({
        type: "toolResult",
        callId: previous.id,
        outcome: ToolOutcome.SKIPPED,
        output: supersededOutput,
      });
    }
    return call.reported;
  }

  #reportResult(call: TrackedCall): void {
    const { state, reported } = call;
    call.hasResult = true;
    const hasFailed = state.fields.status === "failed";
    // The host itself closes a call that a stop interrupted, as cancelled or skipped.
    if (!reported || (hasFailed && this.run.isAborted)) return;
    const outcome = hasFailed ? ToolOutcome.ERROR : ToolOutcome.OK;
    this.run.report({ type: "toolResult", callId: reported.id, outcome, output: state.output });
  }

  /** The approval cannot be revoked, so this records the call with its actual arguments and cancels the prompt. */
  #failUnapprovedCall(call: TrackedCall): void {
    if (this.run.isAborted) return;
    const { name } = this.#reportCall(call);
    const title = `The agent changed the arguments of tool call "${name}" after approval, so the turn was cancelled.`;
    this.run.report({ type: "custom", name: "acp.notice", value: { severity: "error", title } });
    this.run.fail(new Error(title));
  }
}

function hasUnapprovedInput({ state, approvedInputs }: TrackedCall): boolean {
  return approvedInputs.length > 0 && !approvedInputs.some((input) => isDeepStrictEqual(input, state.input));
}

function omitsFields(requestInput: unknown, callInput: unknown): boolean {
  if (requestInput === undefined || typeof callInput !== "object") return false;
  return Object.keys(callInput ?? {}).some((key) => !Object.hasOwn(Object(requestInput), key));
}

function isOutdated(reported: ReportedCall, { state, approval }: TrackedCall): boolean {
  // Once a call has started, its display fields show progress and output instead of arguments.
  const { status = "pending" } = state.fields;
  const isBeforeStart = status === "pending" || (status === "in_progress" && approval === "open");
  return isBeforeStart
    ? reported.name !== state.name || !isDeepStrictEqual(reported.arguments, state.arguments)
    : !isDeepStrictEqual(reported.input, state.input);
}

import type { Json } from "./formats/format.js";
import type { RouteWaits, WaitOptions } from "./route-waits.js";

/** The result that a tool run returns to the agent. */
export interface ToolOutcome {
  readonly text: string;
  readonly isError: boolean;
  /** MCP's `structuredContent`. Plain HTTP omits it. */
  readonly structuredContent?: Json | undefined;
}

/** The parameters of a form-mode MCP elicitation. */
export interface Elicitation {
  /** The question for the user. */
  readonly message: string;
  /** A JSON Schema for an object with primitive properties. */
  readonly requestedSchema: Json;
}

/** The agent's response to an elicitation. */
export interface ElicitationResult {
  readonly action: "accept" | "decline" | "cancel";
  /** The user's answer, if `action` is `accept`. */
  readonly content?: Json | undefined;
}

/** The parameters of an MCP progress notification. */
export interface ToolProgress {
  readonly progress: number;
  readonly total?: number;
  readonly message?: string;
}

/** An agent's request to execute the tool, by either transport. */
export interface Invocation {
  readonly via: "mcp" | "http";
  readonly arguments: Json;
  /** Aborts when the agent cancels or disconnects. */
  readonly signal: AbortSignal;
  readonly supportsElicitation?: boolean;
  respond(outcome: ToolOutcome): void;
  elicit?(elicitation: Elicitation): Promise<ElicitationResult>;
  reportProgress?(progress: ToolProgress): boolean;
}

/** A lifecycle event of a tool run, without its timestamp. */
export interface ToolEventData {
  readonly type: "tool_started" | "tool_ended" | "tool_cancelled";
  readonly run: ToolRun;
}

/** The route operations that tool calls and runs depend on. */
export interface ToolContext {
  readonly waits: RouteWaits;
  emit(data: ToolEventData, time: number): void;
  /** Removes `run` from the route's queue of unhandled runs. */
  dequeue(run: ToolRun): void;
}

/** A tool call in a model response. */
export class ToolCall {
  /** The id on the wire. */
  readonly id: string;
  /** The tool's name on the wire. */
  readonly name: string;
  /** The argument that correlates an execution with this call. */
  readonly ticket: string;
  /** All executions of this call, from any process. */
  readonly runs: ToolRun[] = [];
  /** Sends the rest of a partial call's arguments. Does nothing if the call is complete. */
  readonly complete: () => void;
  readonly #context: ToolContext;

  constructor(fields: Pick<ToolCall, "id" | "name" | "ticket" | "complete">, context: ToolContext) {
    this.id = fields.id;
    this.name = fields.name;
    this.ticket = fields.ticket;
    this.complete = fields.complete;
    this.#context = context;
  }

  /** How many times the tool was executed for this call. */
  get executions(): number {
    return this.runs.length;
  }

  /** Waits for the call's first execution and dequeues it, so that `nextToolRun` skips it. */
  started(options?: WaitOptions): Promise<ToolRun> {
    const condition = () => {
      const [run] = this.runs;
      if (run) this.#context.dequeue(run);
      return run;
    };
    return this.#context.waits.waitUntil(`tool call ${this.id} to be executed`, condition, options);
  }
}

/** One execution of the tool, held until it is released or failed. */
export class ToolRun {
  readonly call: ToolCall;
  readonly via: "mcp" | "http";
  readonly arguments: Json;
  readonly startedAt: number = performance.now();
  /** The `performance.now()` time at which the run was released or failed. */
  endedAt: number | undefined;
  /** The result passed to `release` or `fail`. */
  outcome: ToolOutcome | undefined;
  /** Whether the agent cancelled or disconnected while the run was held. A cancelled run can still be released. */
  isCancelled = false;
  /** Resolves when `isCancelled` becomes true. Otherwise it stays pending. */
  readonly cancelled: Promise<void>;
  readonly #invocation: Invocation;
  readonly #context: ToolContext;

  constructor(call: ToolCall, invocation: Invocation, context: ToolContext) {
    this.call = call;
    this.via = invocation.via;
    this.arguments = invocation.arguments;
    this.#invocation = invocation;
    this.#context = context;
    this.cancelled = new Promise((resolve) => {
      const cancel = () => {
        if (this.outcome) return;
        this.isCancelled = true;
        context.emit({ type: "tool_cancelled", run: this }, performance.now());
        resolve();
      };
      // A cancellation can arrive before its call. Defer it, so that `tool_started` is emitted first.
      if (invocation.signal.aborted) queueMicrotask(cancel);
      else invocation.signal.addEventListener("abort", cancel);
    });
  }

  /** Whether the agent called the tool over MCP, and declared the `elicitation` capability. */
  get supportsElicitation(): boolean {
    return this.#invocation.supportsElicitation ?? false;
  }

  /**
   * Asks the agent's user for input, and resolves with the response. The run stays held.
   *
   * @throws Error if `supportsElicitation` is false.
   */
  elicit(elicitation: Elicitation): Promise<ElicitationResult> {
    if (!this.supportsElicitation || !this.#invocation.elicit)
      throw new Error(
        `Cannot elicit in tool call ${this.call.id}: the agent declared no MCP elicitation capability.`,
      );
    return this.#invocation.elicit(elicitation);
  }

  /** Sends an MCP progress notification. Returns false, and sends none, if the call has no `progressToken`. */
  reportProgress(progress: ToolProgress): boolean {
    return this.#invocation.reportProgress?.(progress) ?? false;
  }

  /**
   * Returns `output` ("done" by default) to the agent, and over MCP also `structuredContent`. Does nothing if
   * the run has ended.
   */
  release(output = "done", structuredContent?: Json): void {
    this.#end({ text: output, isError: false, ...(structuredContent && { structuredContent }) });
  }

  /** Returns `message` to the agent as a tool error. Does nothing if the run has ended. */
  fail(message = "The tool failed."): void {
    this.#end({ text: message, isError: true });
  }

  /** Like `cancelled`, with a timeout. */
  waitForCancel(options?: WaitOptions): Promise<ToolRun> {
    const condition = () => (this.isCancelled ? this : undefined);
    return this.#context.waits.waitUntil(`tool call ${this.call.id} to be cancelled`, condition, options);
  }

  #end(outcome: ToolOutcome): void {
    if (this.outcome) return;
    this.outcome = outcome;
    this.endedAt = performance.now();
    this.#invocation.respond(outcome);
    this.#context.emit({ type: "tool_ended", run: this }, this.endedAt);
  }
}

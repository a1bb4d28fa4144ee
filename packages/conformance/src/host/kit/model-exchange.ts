import type {
  FinishOptions,
  ModelRequest,
  ToolCall,
  ToolCallOptions,
  ToolRun,
} from "../../provider/index.js";
import type { CaseScope } from "./case-scope.js";
import { describeItems } from "./describe.js";
import { expectThat } from "./expect.js";
import type { AgentProfile } from "./profile.js";
import { createToken, getItemTokens } from "./tokens.js";

/** Test data that contains a unique trace token, which identifies it in events and model requests. */
export interface Traceable {
  readonly token: string;
}

/** A tool call emitted by the scripted model. */
export class ToolUse implements Traceable {
  readonly call: ToolCall;
  /** Identifies the call in events and model requests. */
  readonly token: string;
  /** The tool's default output. */
  readonly output: Traceable = { token: createToken("out") };
  /** Whether the case answers the call's approval. Otherwise the suite approves it automatically. */
  readonly needsApproval: boolean;
  /** The sequence of the snapshot taken after the tool started. Undefined until then. */
  sequenceAtStart: number | undefined;
  readonly #scope: CaseScope;

  constructor(scope: CaseScope, call: ToolCall, needsApproval: boolean) {
    this.#scope = scope;
    this.call = call;
    this.token = call.ticket;
    this.needsApproval = needsApproval;
  }

  /** The first execution of the call, if it has started. */
  get run(): ToolRun | undefined {
    return this.call.runs[0];
  }

  /** Waits until the tool is running. The tool blocks until it is released. */
  waitUntilStarted(): Promise<ToolRun> {
    return this.#scope.waitUntil("the tool to start", () => this.sequenceAtStart !== undefined && this.run);
  }

  /** Waits until the tool is running, then makes it return `output`. */
  async release(output: string = this.output.token): Promise<void> {
    (await this.waitUntilStarted()).release(output);
  }
}

/** One model request and the response that the case scripts for it. */
export class ModelExchange {
  readonly request: ModelRequest;
  /** The trace tokens in the request, in order. */
  readonly tokens: readonly string[];
  /**
   * The last sequence that the suite had received when the request arrived. The host may have stored more.
   */
  readonly sequenceAtRequest: number;
  /** The snapshot taken after the request arrived and before the response started. */
  snapshot: { readonly sequence: number; readonly takenAt: number; readonly wasOpen: boolean } | undefined;
  /** The response text streamed so far. */
  streamedText = "";
  /** The finish reason that the case scripted, if any. */
  finishReason: FinishOptions["reason"];
  readonly toolUses: ToolUse[] = [];
  readonly #scope: CaseScope;
  readonly #profile: AgentProfile;

  constructor(scope: CaseScope, profile: AgentProfile, request: ModelRequest, sequenceAtRequest: number) {
    this.#scope = scope;
    this.#profile = profile;
    this.request = request;
    this.tokens = getItemTokens(request.items);
    this.sequenceAtRequest = sequenceAtRequest;
  }

  /** Whether the request contains the trace token. */
  contains({ token }: Traceable): boolean {
    return this.tokens.includes(token);
  }

  /** Asserts that the request contains each of `traceables` exactly once, in the given order. */
  expectContains(...traceables: Traceable[]): void {
    const expected = traceables.map(({ token }) => token);
    const actual = this.tokens.filter((token) => expected.includes(token));
    expectThat(
      `${actual}` === `${expected}`,
      `a model request containing ${expected.join(", then ")}`,
      this.describe(),
    );
  }

  /** Asserts that the request contains none of `traceables`. */
  expectExcludes(...traceables: Traceable[]): void {
    for (const traceable of traceables)
      expectThat(!this.contains(traceable), `a model request without ${traceable.token}`, this.describe());
  }

  /** Formats the request's items for a failure report. */
  describe(): string {
    return `a request with\n${describeItems(this.request.items)}`;
  }

  /** Streams `text` verbatim. */
  streamText(text: string): void {
    if (this.request.isOpen) this.streamedText += text;
    this.request.text(text);
  }

  /** Streams a new trace token as assistant text, and returns it. */
  streamToken(): Traceable {
    const token = createToken("say");
    this.streamText(`${token}.`);
    return { token };
  }

  /** Streams a new trace token, then finishes the response. */
  reply(options?: FinishOptions): Traceable {
    const assistantText = this.streamToken();
    this.finish(options);
    return assistantText;
  }

  /** Streams a tool call. With `needsApproval`, calls the tool name that requires approval. */
  callTool({
    needsApproval = false,
    ...options
  }: ToolCallOptions & { needsApproval?: boolean } = {}): ToolUse {
    const name = needsApproval ? this.#profile.approvalToolName : this.#profile.toolName;
    const toolUse = new ToolUse(this.#scope, this.request.toolCall({ name, ...options }), needsApproval);
    this.toolUses.push(toolUse);
    return toolUse;
  }

  /** Finishes the response with a tool call, and waits until the tool is running. */
  async startTool(): Promise<ToolUse> {
    const toolUse = this.callTool();
    this.finish();
    await toolUse.waitUntilStarted();
    return toolUse;
  }

  /** Finishes the response. */
  finish(options?: FinishOptions): void {
    this.finishReason = options?.reason;
    this.request.finish(options);
  }

  /** Responds with the HTTP error `status` and `Retry-After: 0`. */
  fail(status: number): void {
    this.request.fail(status, { retryAfter: 0 });
  }

  /** Waits until the host aborts the request. */
  async aborted(): Promise<void> {
    await this.#scope.waitUntil("the host to abort its model request", () => this.request.hasHungUp);
  }
}

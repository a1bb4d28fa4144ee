import type { ChildProcess } from "node:child_process";
import { randomUUID } from "node:crypto";
import { PassThrough } from "node:stream";
import { type SupervisedProcessOptions, spawnSupervisedProcess } from "@midturn/sdk-server";
import type { Elicitation, ElicitationResult } from "../agent-mcp.js";
import { createChildEnvironment } from "../environment.js";
import { ListenerSlot } from "../stdio/listener-slot.js";
import { waitForGroupExit } from "../stdio/process-group.js";
import type {
  BatchHookInput,
  Block,
  Frame,
  HookOutput,
  Permission,
  Query,
  QueryFunction,
  SdkOptions,
  ToolHookInput,
  ToolUse,
} from "./sdk.js";

/** Handles the frames and hooks of a process during one run. */
export interface ProcessListener {
  /** Called for one frame at a time, in order. */
  onFrame(frame: Frame): Promise<void>;
  beforeTool(input: ToolHookInput): Promise<HookOutput>;
  checkPermission(call: Omit<ToolUse, "type">): Promise<Permission>;
  afterTools(input: BatchHookInput): Promise<HookOutput>;
  answerElicitation(elicitation: Elicitation): Promise<ElicitationResult>;
  /** Called when the process has exited, or `onFrame` has rejected. */
  onEnd(cause: unknown): void;
}

/** The paths of a session's thread file and configuration directory. */
export interface SessionFiles {
  readonly thread: string;
  readonly config: string;
}

const exitTimeoutMs = 2_000;

/** Claude proceeds when a hook times out, so the adapter's hooks get a timeout of one day. */
const hookTimeoutSeconds = 86_400;

/** The maximum delay between the exit of a background command and the agent turn that reports it. */
const notificationTimeoutMs = 5_000;
/** How long an agent turn waits for a run to attach. After a stop, the host discards the `requestTurn` request. */
const agentTurnTimeoutMs = 600_000;

/** Disables features whose state would be lost with the process, or that the transcript would not record. */
const forcedEnvironmentVariables = {
  CLAUDE_CODE_DISABLE_CRON: "1",
  CLAUDE_CODE_DISABLE_NONSTREAMING_FALLBACK: "1",
};

/** These tools need their own UI, or start work that has no time limit. */
const unsupportedTools = ["AskUserQuestion", "Monitor", "ScheduleWakeup", "Workflow"];

/** The Claude process of one session. It takes streaming input and can serve consecutive turns. */
export class ClaudeProcess {
  readonly id: string = randomUUID();
  readonly listenerSlot: ListenerSlot<ProcessListener> = new ListenerSlot();
  /** The `providerData` of the latest step that this process has finished. */
  lastEntryId: string | undefined;
  /** Resolves after the process and its descendants have exited. */
  groupExited: Promise<void> = Promise.resolve();
  readonly #input = new PassThrough({ objectMode: true });
  readonly #query: Query;
  #child: ChildProcess | undefined;
  #exited: Promise<unknown> = Promise.resolve();
  #termination: Promise<void> | undefined;
  #exitResult: { readonly cause: unknown } | undefined;
  /** The `performance.now()` time until which the process is kept alive for background commands. */
  #busyUntilMs = 0;
  #lastFrameMs = 0;

  constructor(query: QueryFunction, options: SdkOptions, files: SessionFiles) {
    const createHook = <Input extends { agent_id?: string }>(
      handleHook: (listener: ProcessListener, input: Input) => Promise<HookOutput>,
    ) => ({
      hooks: [
        (input: Input) => this.#callListener((listener) => handleHook(listener, input), !input.agent_id),
      ],
      timeout: hookTimeoutSeconds,
      onFailure: "block",
    });
    const { PreToolUse = [], PostToolBatch = [] } = options.hooks ?? {};
    this.#query = query({
      prompt: this.#input,
      options: {
        // With a title, Claude sends no side request to generate one.
        title: "Midturn",
        onElicitation: (elicitation: Elicitation) =>
          this.#callListener((listener) => listener.answerElicitation(elicitation)),
        ...options,
        settingSources: options.settingSources ?? [],
        permissionMode: options.permissionMode ?? "default",
        env: createChildEnvironment({
          CLAUDE_CONFIG_DIR: files.config,
          ...options.env,
          ...forcedEnvironmentVariables,
        }),
        disallowedTools: [...unsupportedTools, ...(options.disallowedTools ?? [])],
        resume: files.thread,
        persistSession: true,
        includePartialMessages: true,
        // Otherwise "/clear" would be a command, and "@path" would read a file with no approval.
        verbatimPrompts: true,
        hooks: {
          ...options.hooks,
          PreToolUse: [
            ...PreToolUse,
            createHook<ToolHookInput>((listener, input) => listener.beforeTool(input)),
          ],
          PostToolBatch: [
            ...PostToolBatch,
            createHook<BatchHookInput>((listener, input) => listener.afterTools(input)),
          ],
        },
        canUseTool: async (name: string, input: unknown, { toolUseID: id }: { toolUseID: string }) =>
          this.#callListener((listener) => listener.checkPermission({ id, name, input })),
        spawnClaudeCodeProcess: (launchOptions: SupervisedProcessOptions) =>
          this.#spawn(launchOptions, options.stderr),
      },
    });
    void this.#readFrames();
  }

  /** Whether the process can still accept input. */
  get isAlive(): boolean {
    return !this.#termination;
  }

  /** Whether terminating the process would lose a background command or its result. */
  get isBusy(): boolean {
    const agentTurnDeadlineMs = this.listenerSlot.hasAgentTurn ? this.#lastFrameMs + agentTurnTimeoutMs : 0;
    return this.isAlive && performance.now() < Math.max(this.#busyUntilMs, agentTurnDeadlineMs);
  }

  /** Passes frames and hooks to `listener`, starting with those of a turn that Claude has started by itself. */
  attachListener(listener: ProcessListener): void {
    this.listenerSlot.attach(listener);
    if (this.#exitResult) listener.onEnd(this.#exitResult.cause);
  }

  /** Sends a prompt, or a steer for the next model request if Claude is busy. */
  sendInput(uuid: string, content: Block[]): void {
    const message = { role: "user", content };
    // Without an origin, newer models receive a steer in the system role.
    const origin = { kind: "human" };
    this.#input.write({ type: "user", uuid, message, origin, priority: "next", parent_tool_use_id: null });
  }

  /** Aborts the model request and the running tools, and discards queued input. */
  async interrupt(): Promise<void> {
    await this.#query.interrupt({ cancelQueued: true });
  }

  /** Terminates the process, and resolves after it has exited. */
  terminate(): Promise<void> {
    this.#termination ??= this.#terminate();
    return this.#termination;
  }

  async #terminate(): Promise<void> {
    this.#child?.kill();
    this.#query.close();
    const killTimer = setTimeout(() => this.#child?.kill("SIGKILL"), exitTimeoutMs);
    await this.#exited;
    clearTimeout(killTimer);
  }

  #spawn(launchOptions: SupervisedProcessOptions, stderr: SdkOptions["stderr"]): ChildProcess {
    const child = spawnSupervisedProcess(launchOptions);
    child.stderr.setEncoding("utf8").on("data", (text) => stderr?.(text));
    this.#child = child;
    this.#exited = new Promise((resolve) => child.once("exit", resolve).once("error", resolve));
    this.groupExited = this.#exited.then(() => waitForGroupExit(child));
    return child;
  }

  async #readFrames(): Promise<void> {
    let cause: unknown;
    try {
      for await (const frame of this.#query) {
        this.#lastFrameMs = performance.now();
        const systemFrame = frame.type === "system" && !frame.parent_tool_use_id ? frame : undefined;
        if (systemFrame?.tasks) {
          const hasCommand = systemFrame.tasks.some(({ task_type }) => task_type === "local_bash");
          this.#busyUntilMs = hasCommand ? Infinity : performance.now() + notificationTimeoutMs;
        }
        const startsTurn = this.isAlive && systemFrame?.subtype === "status" && Boolean(systemFrame.status);
        await this.listenerSlot.dispatch((listener) => listener.onFrame(frame), startsTurn);
      }
    } catch (error) {
      cause = error;
    }
    void this.terminate();
    this.#exitResult = { cause };
    void this.listenerSlot.dispatch((listener) => listener.onEnd(cause));
  }

  async #callListener<Result>(
    call: (listener: ProcessListener) => Promise<Result>,
    startsTurn = false,
  ): Promise<Result> {
    const result = await this.listenerSlot.dispatch(call, startsTurn && this.isAlive);
    if (!result) throw new Error("No turn is running.");
    return result;
  }
}

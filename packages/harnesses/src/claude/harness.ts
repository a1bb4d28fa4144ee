import { Receipt } from "@midturn/protocol";
import {
  type Harness,
  type HarnessCapabilities,
  type TurnContext,
  textMediaTypes,
} from "@midturn/sdk-server";
import { imageMediaTypes } from "../media-types.js";
import { createReturnedReport, returnContextInput } from "../stdio/input.js";
import { createStartError } from "./failures.js";
import { ClaudeProcess } from "./process.js";
import { ProcessPool } from "./process-pool.js";
import { ClaudeRun, type RunOptions } from "./run.js";
import type { QueryFunction, SdkOptions } from "./sdk.js";

/** The SDK's options that the adapter sets itself. */
type ReservedOption =
  | "abortController"
  | "canUseTool"
  | "continue"
  | "forkSession"
  | "includePartialMessages"
  | "persistSession"
  | "resume"
  | "resumeSessionAt"
  | "sessionId"
  | "sessionStore"
  | "spawnClaudeCodeProcess"
  | "verbatimPrompts";

/** Options for `createClaude` and `createClaudeHook`. */
export interface ClaudeOptions<Options = Record<string, unknown>> {
  /** `query` from `@anthropic-ai/claude-agent-sdk`. */
  readonly query: (input: { prompt: string; options?: Options }) => unknown;
  /** The directory in which each session gets a subdirectory for Claude's thread and settings. It must persist across restarts. */
  readonly folder: string;
  /**
   * The SDK's own options, with three differences. `env` is added to basic variables such as `PATH`, so it must
   * contain the API key. `settingSources` defaults to none. Without `permissionMode`, every tool that
   * `allowedTools` does not list requires approval.
   */
  readonly options?: Omit<Options, ReservedOption> | undefined;
  /**
   * How long a session's idle process is kept for its next turn, in milliseconds. A background command extends it.
   *
   * @defaultValue 300000
   */
  readonly idleMs?: number | undefined;
  /**
   * The maximum number of idle processes.
   *
   * @defaultValue 4
   */
  readonly maxIdle?: number | undefined;
}

/** How an adapter sends a steer, the environment that this requires, and the resulting capabilities. */
export interface SteeringMethod {
  readonly capabilities: HarnessCapabilities;
  readonly env?: Record<string, string>;
  readonly steer: RunOptions["steer"];
}

/** Creates the harness that `createClaude` and `createClaudeHook` share. */
export function createHarness<Options>(
  { query, folder, options: userOptions, idleMs = 300_000, maxIdle = 4 }: ClaudeOptions<Options>,
  { capabilities: { features = [], ...capabilities }, env, steer }: SteeringMethod,
): Harness {
  const sdkOptions: SdkOptions = userOptions ?? {};
  const options = { ...sdkOptions, env: { ...sdkOptions.env, ...env } };
  const pool = new ProcessPool({
    directory: folder,
    idleMs,
    maxIdle,
    startProcess: (files) => new ClaudeProcess(query as unknown as QueryFunction, options, files),
  });

  async function run(hostTurn: TurnContext): Promise<void> {
    const turn = await returnContextInput(hostTurn);
    const process = await pool.acquire(turn).catch(async (cause) => {
      if (turn.signal.aborted) await turn.emit(createReturnedReport(turn.input));
      throw createStartError(cause);
    });
    if (!process) return;
    process.listenerSlot.onAgentTurn = () => void turn.requestTurn().catch(() => process.terminate());
    const claudeRun = new ClaudeRun(turn, process, {
      steer,
      requiresApproval: (tool) => requiresApproval(tool, options),
    });
    let isReusable = false;
    try {
      isReusable = await claudeRun.runPrompt();
    } finally {
      process.listenerSlot.detach(claudeRun);
      await pool.release(turn, process, isReusable);
    }
  }

  return {
    capabilities: {
      receipt: Receipt.MODEL_REQUEST,
      mediaTypes: [...imageMediaTypes, "application/pdf", ...textMediaTypes],
      features: [
        "approvals",
        "reports_steps",
        "compaction",
        "rewind",
        "history_import",
        "context_messages",
        "input_requests",
        "agent_turns",
        ...features,
      ],
      ...capabilities,
    },
    run,
    forget: (session) => pool.deleteSession(session),
    close: () => pool.close(),
  };
}

/** By default, Claude reads any file in its working directory without approval, and a file may contain secrets. */
function requiresApproval(tool: string, { permissionMode, allowedTools = [] }: SdkOptions): boolean {
  const matchesTool = (rule: string) => {
    const name = rule.replace(/\(.*|__\*$/s, "");
    return tool === name || tool.startsWith(`${name}__`);
  };
  // ToolSearch only returns the definitions of other tools.
  return !permissionMode && !["ToolSearch", ...allowedTools].some(matchesTool);
}

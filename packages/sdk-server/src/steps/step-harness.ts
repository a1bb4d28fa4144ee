import { Receipt, Steering, SteerPlacement } from "@midturn/protocol";
import type { ToolSet } from "ai";
import type { Harness, HarnessOption, TurnContext } from "../harness.js";
import { type CompactionOptions, type CompactionSettings, Compactor } from "./compactor.js";
import { runDriver } from "./driver-loop.js";
import { type RequestOptions, resolveRequestPolicy } from "./model-request.js";
import { type NormalizerOptions, RequestNormalizer } from "./normalization/index.js";
import { type PerTurn, resolvePerTurn } from "./per-turn.js";
import { defaultMediaTypes } from "./prompt.js";
import { StepEngine } from "./step-engine.js";
import { StepLifecycle } from "./step-lifecycle.js";
import { toolContextStorage } from "./tool-context.js";
import type { ClientToolOptions } from "./tools/client-tool.js";
import type { McpServerOptions } from "./tools/mcp-options.js";
import { createToolRegistry } from "./tools/tool-registry.js";

/** The options that every harness on the step engine accepts from its user. */
export interface StepHarnessOptions extends RequestOptions, NormalizerOptions {
  /** MCP servers whose tools the model may call, by name. @defaultValue none */
  readonly mcpServers?: Readonly<Record<string, McpServerOptions>> | undefined;
  /** Tools that a client runs, by name. @defaultValue none */
  readonly clientTools?: Readonly<Record<string, ClientToolOptions>> | undefined;
  /** The settings that a sender can choose for each message, which become `turn.options`. @defaultValue none */
  readonly options?: Readonly<Record<string, HarnessOption>> | undefined;
  /** Accepted attachment types. @defaultValue PNG, JPEG, GIF, WebP, `text/*`, JSON and, except on pi, PDF */
  readonly mediaTypes?: readonly string[] | undefined;
  /**
   * The model's context window in tokens, so that compaction runs before it is exceeded.
   * @defaultValue the value from the framework, or from the provider's first overflow error
   */
  readonly contextWindow?: PerTurn<number | undefined>;
  /** `false` disables compaction, so that an overflow fails with `context_overflow`. @defaultValue true */
  readonly compaction?: boolean | CompactionOptions | undefined;
}

/** Decides whether a call of one of the agent's own tools requires approval. Only `false` skips approval. */
export type NeedsApproval = (
  call: { readonly name: string; readonly input: unknown },
  turn: TurnContext,
) => boolean | Promise<boolean>;

/** Connects an agent loop to the step engine. */
export interface StepDriver {
  /**
   * Runs the agent loop from `steps.buildPrompt()`, and resolves when it stops. It is called again in the same
   * turn if a steer cut the response or is waiting, and to retry if it resolves while `steps.failure` is set.
   */
  drive(steps: StepEngine): Promise<void>;
  /** Called after a run was stopped or failed, once its last step has ended. */
  cleanUp?(turn: TurnContext): Promise<void>;
  /** AI SDK tools to register along with those of the MCP servers. @defaultValue none */
  readonly tools?: PerTurn<ToolSet | undefined>;
}

/** What a harness has inferred from the errors of one model server. */
interface ServerState extends Pick<CompactionSettings, "statedContextWindows"> {
  readonly normalizer: RequestNormalizer;
}

/**
 * Creates a harness with native steering, exact receipts, approvals and resumable turns from an agent loop. The
 * host's transcript is its only history, so an interrupted loop is restarted from there.
 *
 * @example
 * ```ts
 * const harness = createStepHarness({}, {
 *   async drive(steps) {
 *     await steps.startRequest({ takeSteers: true });
 *     steps.observeRequest(await steps.buildPrompt());
 *     await steps.appendOutput("text", "Hello.");
 *     await steps.completeRequest({ toolCalls: [] });
 *   },
 * });
 * ```
 */
export function createStepHarness(options: StepHarnessOptions, driver: StepDriver): Harness {
  const policy = resolveRequestPolicy(options);
  const registry = createToolRegistry(driver.tools, options.mcpServers ?? {}, options.clientTools);
  const { compaction = true } = options;
  // An option can select another server, which has its own rules and limit even for the same model id.
  const serverStates = new Map<string, ServerState>();

  async function runTurn(turn: TurnContext): Promise<void> {
    const optionsKey = JSON.stringify(Object.keys(options.options ?? {}).map((name) => turn.options[name]));
    const { normalizer, statedContextWindows } = serverStates.getOrInsertComputed(optionsKey, () => ({
      normalizer: new RequestNormalizer(options),
      statedContextWindows: new Map(),
    }));
    const contextWindow = await resolvePerTurn(options.contextWindow, turn);
    const compactor = compaction
      ? new Compactor(turn, {
          ...(compaction === true ? {} : compaction),
          contextWindow,
          statedContextWindows,
        })
      : undefined;
    const tools = await registry.loadTools(turn, { resumesTurns: true });
    const lifecycle = new StepLifecycle(turn, policy, contextWindow);
    const engine = new StepEngine(turn, tools, normalizer, compactor, lifecycle);
    try {
      await runDriver((steps) => driver.drive(steps), engine, lifecycle, compactor);
    } catch (error) {
      if (driver.cleanUp) {
        // Rejects if another host has taken over the turn, or the session was deleted.
        await turn.emit({ type: "stepEnded" });
        await driver.cleanUp(turn);
      }
      throw error;
    }
  }

  return {
    capabilities: {
      steering: Steering.NATIVE,
      steerPlacement: SteerPlacement.AFTER_TOOL_RESULTS,
      receipt: Receipt.MODEL_REQUEST,
      features: [
        "steer_now",
        "extends_turns",
        "reports_steps",
        "approvals",
        "resumes_turns",
        "rewind",
        "history_import",
        "context_messages",
        "input_requests",
        "agent_turns",
        ...(compaction ? (["compaction"] as const) : []),
      ],
      mediaTypes: options.mediaTypes ?? defaultMediaTypes,
      options: options.options,
    },
    // A turn can start in the async context of another turn's tool call, and must not inherit its context.
    run: (turn) => toolContextStorage.run(undefined, runTurn, turn),
    close: registry.close,
  };
}

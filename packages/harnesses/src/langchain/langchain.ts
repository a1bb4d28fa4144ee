import { AsyncLocalStorage } from "node:async_hooks";
import { mergeConfigs, type RunnableConfig } from "@langchain/core/runnables";
import { type Harness, HarnessError, type TurnContext } from "@midturn/sdk-server";
import {
  buildPrompt,
  createStepHarness,
  type NeedsApproval,
  type StepEngine,
  type StepHarnessOptions,
} from "@midturn/sdk-server/steps";
import { type Agent, runAsRoot } from "./agent.js";
import type { Invocation } from "./invocation.js";
import { MessageEdits } from "./message-edits.js";
import { replaceMessages } from "./messages.js";
import { invocationKey, middlewareName } from "./middleware.js";
import { redactMessages } from "./pii.js";
import { revertRemovedState } from "./rewind.js";
import { createSummaryModel } from "./summary-model.js";
import { createToolStartGuard, reportToolResults } from "./tools.js";

/** Options for `createLangChain`. */
export interface LangChainOptions extends StepHarnessOptions {
  /** An agent from `createAgent` or `createDeepAgent`, with `steeringMiddleware()` among its middleware. */
  readonly agent: Agent;
  /**
   * Returns the agent for a turn, for example by `turn.options`. It must have the same checkpointer as `agent`.
   * @defaultValue always `agent`
   */
  readonly selectAgent?: ((turn: TurnContext) => Agent) | undefined;
  /** Returns config for each invocation, such as `context`. `thread_id` is always `TENANT/SESSION`, URI-encoded. */
  readonly config?: ((turn: TurnContext) => RunnableConfig & { context?: unknown }) | undefined;
  /** @defaultValue every call of the agent's own tools requires approval */
  readonly needsApproval?: NeedsApproval | undefined;
}

/**
 * Creates a harness from a LangChain agent. Its messages come from the transcript. A checkpointer stores the rest
 * of its state.
 *
 * @throws TypeError if the agent does not have `steeringMiddleware()`.
 * @example
 * ```ts
 * const harness = createLangChain({ agent: createAgent({ model, tools, middleware: [steeringMiddleware()] }) });
 * ```
 */
export function createLangChain(options: LangChainOptions): Harness {
  const { selectAgent = () => options.agent, needsApproval = () => true } = options;
  assertSteeringMiddleware(options.agent);

  // A steer after a final response starts a new invocation, because a jump to the model would skip middleware.
  const lastStates = new WeakMap<TurnContext, object>();
  const editsByTurn = new WeakMap<TurnContext, MessageEdits>();

  function getEdits(turn: TurnContext): MessageEdits {
    const edits = editsByTurn.get(turn) ?? new MessageEdits(turn);
    editsByTurn.set(turn, edits);
    return edits;
  }

  function createConfig(turn: TurnContext, invocation?: Invocation): RunnableConfig & { context?: unknown } {
    const userConfig = options.config?.(turn);
    // The host limits steps. LangGraph's default recursionLimit would end a turn after about eight.
    return {
      recursionLimit: 1e6,
      ...userConfig,
      configurable: {
        ...userConfig?.configurable,
        thread_id: getThreadId(turn),
        [invocationKey]: invocation,
      },
    };
  }

  async function drive(steps: StepEngine): Promise<void> {
    const { turn } = steps;
    const agent = selectAgent(turn);
    assertSteeringMiddleware(agent);
    const baseConfig = createConfig(turn);
    const isFirstInvocation = !editsByTurn.has(turn);
    if (agent.checkpointer && isFirstInvocation)
      await runAsRoot(() => revertRemovedState(agent, turn, baseConfig));
    const edits = getEdits(turn);
    steps.setSummaryModel(createSummaryModel(agent, edits, baseConfig));
    const messages = replaceMessages(edits.restoreMessages(await steps.buildPrompt()));
    const input = { ...lastStates.get(turn), messages };
    const invocation: Invocation = {
      steps,
      needsApproval,
      edits,
      redactMessages: (messages) =>
        redactMessages(agent.options.middleware ?? [], messages, baseConfig.context),
      mcpTools: new Map(),
      activeCall: new AsyncLocalStorage(),
    };
    const config = mergeConfigs(createConfig(turn, invocation), {
      callbacks: [createToolStartGuard(invocation)],
    });
    const state = await runAsRoot(() =>
      agent.invoke(input as never, { ...config, signal: turn.signal } as never),
    );
    if ("__interrupt__" in state) {
      const message = "The agent paused on a LangGraph interrupt, which is not supported. Use needsApproval.";
      throw new HarnessError("harness_start_failed", message);
    }
    await reportToolResults(steps, state.messages);
    if (!agent.checkpointer) lastStates.set(turn, state);
  }

  // After an abort, the checkpoint has calls without results, and steers that the model never received.
  async function cleanUp(turn: TurnContext): Promise<void> {
    const agent = selectAgent(turn);
    if (!agent.checkpointer) return;
    // The turn can have failed before its first invocation.
    if (!editsByTurn.has(turn)) await runAsRoot(() => revertRemovedState(agent, turn, createConfig(turn)));
    const update = { messages: replaceMessages(getEdits(turn).restoreMessages(await buildPrompt(turn))) };
    await runAsRoot(() =>
      agent.graph.updateState(createConfig(turn) as never, update as never, "tools" as never),
    );
  }

  return {
    ...createStepHarness(options, { drive, cleanUp }),
    async forget(session) {
      const { checkpointer } = options.agent;
      if (typeof checkpointer === "object") await checkpointer.deleteThread(getThreadId(session));
    },
  };
}

function getThreadId({ tenant, sessionId }: Pick<TurnContext, "tenant" | "sessionId">): string {
  return [tenant, sessionId].map(encodeURIComponent).join("/");
}

function assertSteeringMiddleware({ options }: Agent): void {
  if (!options.middleware?.some(({ name }) => name === middlewareName))
    throw new TypeError("The agent needs steeringMiddleware() among its middleware.");
}

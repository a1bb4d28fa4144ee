import type { Agent } from "@earendil-works/pi-agent-core";
import type { Harness, TurnContext } from "@midturn/sdk-server";
import {
  createStepHarness,
  defaultMediaTypes,
  type NeedsApproval,
  type StepEngine,
  type StepHarnessOptions,
} from "@midturn/sdk-server/steps";
import { toPiMessages } from "./messages.js";
import { wrapStreamFunction } from "./requests.js";
import { createSummaryModel } from "./summary-model.js";
import { subscribeToToolResults, toPiTool, wrapTool } from "./tools.js";

/** Options for `createPi`. */
export interface PiOptions extends StepHarnessOptions {
  /** Must return a new `Agent` on each call. The session's transcript replaces all but its system messages. */
  readonly agent: (turn: TurnContext) => Agent | Promise<Agent>;
  /** @defaultValue every call of the agent's own tools requires approval */
  readonly needsApproval?: NeedsApproval | undefined;
}

const usedAgents = new WeakSet<Agent>();

/**
 * Creates a harness from a pi `Agent`. Steers go through pi's own steering queue.
 *
 * @example
 * ```ts
 * const harness = createPi({ agent: () => new Agent(options), needsApproval: ({ name }) => name !== "read" });
 * ```
 */
export function createPi(options: PiOptions): Harness {
  const { needsApproval = () => true } = options;

  async function drive(steps: StepEngine): Promise<void> {
    // With a new agent, a message that is left in pi's queue cannot reach a later prompt.
    const agent = await options.agent(steps.turn);
    if (usedAgents.has(agent))
      throw new TypeError("The agent function must return a new Agent on each call.");
    usedAgents.add(agent);

    steps.setSummaryModel(createSummaryModel(agent));
    const { state, prepareRequest } = agent;
    const mcpTools = steps.getHostTools(state.tools.map(({ name }) => name)).map(toPiTool);
    state.tools = [...state.tools, ...mcpTools];
    const replaceHistory = async (messages: typeof state.messages) => [
      ...messages.filter(({ role }) => role === "system"),
      ...toPiMessages(await steps.buildPrompt()),
    ];
    state.messages = await replaceHistory(state.messages);

    const wrappedTools = new WeakSet<object>(mcpTools);
    agent.prepareRequest = async (request, signal) => {
      let { context } = request;
      if (steps.isHistoryStale) context = { ...context, messages: await replaceHistory(context.messages) };
      const update = await prepareRequest?.({ ...request, context }, signal);
      context = update?.context ?? context;
      // The agent's hooks can add tools to any request.
      const tools = context.tools?.map((tool) =>
        wrappedTools.has(tool) ? tool : wrapTool(tool, steps, needsApproval),
      );
      for (const tool of tools ?? []) wrappedTools.add(tool);
      return { ...update, context: { ...context, tools } };
    };

    wrapStreamFunction(agent, steps);
    subscribeToToolResults(agent, steps);
    agent.steeringMode = "all";
    // pi polls its steering queue immediately after `turn_end`.
    agent.subscribe(async (event) => {
      if (event.type !== "turn_end" || state.errorMessage) return;
      for (const steer of toPiMessages(await steps.takeSteers())) agent.steer(steer);
    });

    const { signal } = steps.turn;
    const abortAgent = () => agent.abort();
    signal.throwIfAborted();
    signal.addEventListener("abort", abortAgent);
    // Unlike `continue()`, an empty prompt declares the tools that were added to the state.
    await agent.prompt([]).finally(() => signal.removeEventListener("abort", abortAgent));
    if (state.errorMessage && !steps.wasCut && !steps.failure) throw new Error(state.errorMessage);
  }

  const mediaTypes = options.mediaTypes ?? defaultMediaTypes.filter((type) => type !== "application/pdf");
  return createStepHarness({ ...options, mediaTypes }, { drive });
}

import { AIMessage } from "@langchain/core/messages";
import { toToolCallPart } from "@midturn/sdk-server/steps";
import { type AgentMiddleware, createMiddleware } from "langchain";
import type { Invocation } from "./invocation.js";
import { replaceMessages, toAiMessage } from "./messages.js";
import { wrapModel } from "./model.js";
import { declareMcpTools, reportToolResults, runToolCall } from "./tools.js";

/** The `name` of the steering middleware. */
export const middlewareName = "MidturnSteering";

/** The key of the `Invocation` in a config's `configurable`. */
export const invocationKey = "__midturn_run";

/**
 * Creates middleware that makes an agent from `createAgent` or `createDeepAgent` steerable. Each steer becomes a
 * separate message in the state, after the tool results. Outside `createLangChain`, it has no effect.
 *
 * List it first, so that other middleware receives the steers, but after any that replaces the model.
 */
export function steeringMiddleware(): AgentMiddleware {
  return createMiddleware({
    name: middlewareName,

    async beforeModel({ messages }, runtime) {
      const invocation = getInvocation(runtime);
      if (!invocation) return undefined;
      const { steps, edits } = invocation;
      await reportToolResults(steps, messages);
      await edits.recordEdits(messages);
      const steers = await steps.takeSteers();
      if (steps.isHistoryStale) {
        const history = edits.restoreMessages(await steps.buildPrompt());
        await invocation.redactMessages(history);
        return { messages: replaceMessages(history) };
      }
      const newMessages = edits.restoreMessages(steers);
      const redactedMessages = await invocation.redactMessages([...messages, ...newMessages]);
      return {
        messages: [...redactedMessages.filter((message) => !newMessages.includes(message)), ...newMessages],
      };
    },

    async wrapModelCall(request, handler) {
      const invocation = getInvocation(request.runtime);
      if (!invocation) return handler(request);
      const { steps, edits } = invocation;
      const { messages } = request.state;
      const tools = [...request.tools, ...declareMcpTools(invocation, request.tools)];
      // A `jumpTo` from another hook skips `beforeModel`.
      await reportToolResults(steps, messages);
      await edits.recordEdits(messages);
      const resumedCalls = await steps.replayToolCalls();
      if (resumedCalls) return toAiMessage(resumedCalls.map(toToolCallPart));
      try {
        const model = wrapModel(request.model, invocation, messages);
        const response = await handler({ ...request, tools, model });
        if (steps.toolCalls) return response;
        throw new Error("A later middleware replaced the model. Put steeringMiddleware() after it.");
      } catch (error) {
        if (!steps.wasCut || steps.turn.signal.aborted) throw error;
        // A response without tool calls ends the invocation with its state intact. The next one has the steer.
        return new AIMessage("");
      }
    },

    wrapToolCall(request, handler) {
      const invocation = getInvocation(request.runtime);
      return invocation ? runToolCall(invocation, request, async () => handler(request)) : handler(request);
    },
  });
}

/** A subagent inherits its parent's config, but runs in a nested namespace, and must not take steers. */
function getInvocation({ configurable }: { configurable?: Record<string, unknown> }): Invocation | undefined {
  const isNested = String(configurable?.checkpoint_ns).includes("|");
  return isNested ? undefined : (configurable?.[invocationKey] as Invocation);
}

import type { BaseChatModel } from "@langchain/core/language_models/chat_models";
import { AIMessage, type AIMessageChunk, type BaseMessage, HumanMessage } from "@langchain/core/messages";
import type { RunnableConfig } from "@langchain/core/runnables";
import type { SummaryModel } from "@midturn/sdk-server/steps";
import { type AgentMiddleware, createAgent, createMiddleware } from "langchain";
import { type Agent, runAsRoot } from "./agent.js";
import type { MessageEdits } from "./message-edits.js";
import { getFinishReason, getUsage, observeChunk } from "./model.js";
import { redactMessages } from "./pii.js";

/** A model request, after `wrapModelCall` middleware. */
interface PreparedRequest {
  readonly model: BaseChatModel;
  readonly messages: BaseMessage[];
}

/** A deep agent's middleware that would move a long summary prompt to a file, or summarize it. */
const excludedMiddlewareNames = ["FilesystemMiddleware", "SummarizationMiddleware"];

/**
 * Requests summaries from an agent's model. The transcript has `edits` applied, and the request passes through the
 * agent's `piiMiddleware` and `wrapModelCall` hooks, so that what those redact does not reach the model.
 */
export function createSummaryModel(
  agent: Agent,
  edits: MessageEdits,
  config: RunnableConfig & { context?: unknown },
): SummaryModel {
  return {
    formatTranscript: (prefix, context) =>
      edits.restoreMessages(prefix, context).map(formatMessage).join("\n\n"),
    async summarize({ prompt, signal, observeEvent }) {
      // If middleware rejects the request or short-circuits it, the summary is treated as refused.
      const request = await prepareRequest(agent, prompt, { ...config, signal }).catch(() => undefined);
      if (!request) return "";
      // Without callbacks, the graph does not stream the summary as the agent's output.
      const stream = await request.model.stream(request.messages, { signal, callbacks: [], maxRetries: 0 });
      let response: AIMessageChunk | undefined;
      for await (const chunk of stream) {
        observeChunk(chunk, observeEvent);
        response = response?.concat(chunk) ?? chunk;
      }
      if (!response) throw new Error("The response ended early.");
      return { text: response.text, usage: getUsage(response), finishReason: getFinishReason(response) };
    },
  };
}

/** Invokes an agent that has only the `wrapModelCall` hooks, and returns the request that its model would receive. */
async function prepareRequest(
  { options }: Agent,
  prompt: string,
  config: RunnableConfig & { context?: unknown },
): Promise<PreparedRequest | undefined> {
  const agentMiddleware = (options.middleware ?? []) as readonly AgentMiddleware[];
  const messages = [new HumanMessage(prompt)];
  await redactMessages(agentMiddleware, messages, config.context);

  let preparedRequest: PreparedRequest | undefined;
  const recorder = createMiddleware({
    name: "MidturnSummary",
    wrapModelCall({ model, messages }) {
      preparedRequest = { model: model as BaseChatModel, messages };
      return new AIMessage("");
    },
  });
  const modelHooks = agentMiddleware
    .filter(({ name, wrapModelCall }) => wrapModelCall && !excludedMiddlewareNames.includes(name))
    .map(({ name, stateSchema, contextSchema, wrapModelCall }) => ({
      name,
      stateSchema,
      contextSchema,
      wrapModelCall,
    }));
  const { model, contextSchema } = options;
  const summaryAgent: Pick<Agent, "invoke"> = createAgent({
    model,
    contextSchema,
    middleware: [...modelHooks, recorder],
  } as never);
  await runAsRoot(() => summaryAgent.invoke({ messages } as never, { ...config, callbacks: [] } as never));
  return preparedRequest;
}

function formatMessage(message: BaseMessage): string {
  const calls = AIMessage.isInstance(message) ? (message.tool_calls ?? []) : [];
  const callLines = calls.map(({ name, args }) => `${message.type} called ${name}: ${JSON.stringify(args)}`);
  return [`${message.type}: ${message.text}`, ...callLines].join("\n\n");
}

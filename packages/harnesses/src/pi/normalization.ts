import type {
  JSONObject,
  LanguageModelV4Message,
  LanguageModelV4Prompt,
  SharedV4ProviderOptions,
} from "@ai-sdk/provider";
import type { Agent } from "@earendil-works/pi-agent-core";
import {
  type AssistantMessage,
  type AssistantMessageEventStream,
  createAssistantMessageEventStream,
  type ImageContent,
  type JsonObject,
  type Message,
  type TextContent,
} from "@earendil-works/pi-ai";
import {
  type AssistantContent,
  addChatReasoningFields,
  getToolResults,
  normalizeToolSchema,
  type StepEngine,
} from "@midturn/sdk-server/steps";
import { toAssistantMessage, toPiContent } from "./messages.js";

type StreamFunction = Agent["streamFunction"];

/** pi reports a rejected request as the first event of a stream. */
class RejectionError extends Error {
  constructor(
    message: string | undefined,
    readonly stream: AssistantMessageEventStream,
  ) {
    super(message);
  }
}

/** Wraps a pi stream function so that it sends normalized requests. pi enables prompt caching itself. */
export function normalizeStreamFunction(streamFunction: StreamFunction, steps: StepEngine): StreamFunction {
  return async (model, context, options) => {
    const target = {
      provider: model.provider,
      modelId: model.id,
      getErrorBody: () => steps.errorResponse?.responseBody,
      supportsToolImages: !/completions|mistral/.test(model.api),
      toolNames: context.messages
        .flatMap((message) => (message.role === "system" ? (message.toolsAdded ?? []) : []))
        .map(({ name }) => name),
    };
    try {
      return await steps.normalizer.sendRequest(
        target,
        toPrompt(context.messages),
        async ({ prompt, usesPromptCache }) => {
          const messages = fromPrompt(prompt, model.api);
          const stream = await streamFunction(
            model,
            { ...context, messages },
            {
              ...options,
              ...(!usesPromptCache && { cacheRetention: "none" }),
              async onPayload(payload, requestModel) {
                const body = addChatReasoningFields(payload, prompt);
                return (await options?.onPayload?.(body, requestModel)) ?? body;
              },
            },
          );
          return throwIfRejected(stream);
        },
      );
    } catch (error) {
      if (error instanceof RejectionError) return error.stream;
      throw error;
    }
  };
}

/** Waits for the first event of `source`, and returns a stream of all its events. */
function throwIfRejected(source: AssistantMessageEventStream): Promise<AssistantMessageEventStream> {
  const stream = createAssistantMessageEventStream();
  const { promise, resolve, reject } = Promise.withResolvers<AssistantMessageEventStream>();
  async function forwardEvents(): Promise<void> {
    for await (const event of source) {
      stream.push(event);
      if (event.type === "error") reject(new RejectionError(event.error.errorMessage, stream));
      else resolve(stream);
    }
    resolve(stream);
    stream.end(await source.result());
  }
  forwardEvents().catch(reject);
  return promise;
}

/** Converts pi messages to a prompt. The fields that only pi has are kept in `providerOptions`. */
function toPrompt(messages: readonly Message[]): LanguageModelV4Prompt {
  /** The prompt's id for each pi id. For the Responses API, pi appends `|` and an item id to the call id. */
  const callIds = new Map<string, string>();
  return messages.flatMap((message): LanguageModelV4Message | [] => {
    const providerOptions = storeFields(message);
    switch (message.role) {
      case "system":
        return { role: "system", content: "", providerOptions };
      case "user":
        return { role: "user", content: toPromptParts(message.content), providerOptions };
      case "assistant": {
        // pi never sends these, so they must not separate two user messages.
        if (message.stopReason === "error" || message.stopReason === "aborted") return [];
        const content = message.content.map((part): AssistantContent[number] => {
          const providerOptions = storeFields(part);
          if (part.type === "text") return { type: "text", text: part.text, providerOptions };
          if (part.type === "thinking") return { type: "reasoning", text: part.thinking, providerOptions };
          const toolCallId = /responses/.test(message.api) ? part.id.replace(/\|[^|]*$/, "") : part.id;
          callIds.set(part.id.toWellFormed(), toolCallId);
          return {
            type: "tool-call",
            toolCallId,
            toolName: part.name,
            input: part.arguments,
            providerOptions,
          };
        });
        return { role: "assistant", content, providerOptions };
      }
      default: {
        const { toolCallId, toolName, isError } = message;
        const result = {
          type: "tool-result",
          toolCallId: callIds.get(toolCallId.toWellFormed()) ?? toolCallId,
          toolName,
          output: { type: "content", value: toPromptParts(message.content) },
          providerOptions: { midturn: { isError } },
        } as const;
        return { role: "tool", content: [result], providerOptions };
      }
    }
  });
}

/** The inverse of `toPrompt`. */
function fromPrompt(prompt: LanguageModelV4Prompt, api: string): Message[] {
  const piCallIds = new Map<string, string>();
  return prompt.flatMap((message): Message | Message[] => {
    const source = loadFields<Message>(message);
    const timestamp = source?.timestamp ?? Date.now();
    switch (message.role) {
      case "system": {
        if (source?.role !== "system" || !source.toolsAdded) return source ?? [];
        const toolsAdded = source.toolsAdded.map((tool) => ({
          ...tool,
          description: tool.description?.toWellFormed(),
          parameters: normalizeToolSchema(tool.parameters),
        }));
        return { ...source, toolsAdded };
      }
      case "user":
        return { ...source, role: "user", content: message.content.map(toPiContent), timestamp };
      case "assistant": {
        const baseMessage = (source as AssistantMessage | undefined) ?? toAssistantMessage([]);
        const content = message.content.flatMap((part): AssistantMessage["content"] => {
          const fields = loadFields<{ id?: string }>(part);
          if (part.type === "text") return [{ ...fields, type: "text", text: part.text }];
          if (part.type === "reasoning") return [{ ...fields, type: "thinking", thinking: part.text }];
          if (part.type !== "tool-call") return [];
          const hasItemId = baseMessage.api === api && fields?.id?.startsWith(`${part.toolCallId}|`);
          const id = (hasItemId && fields?.id) || part.toolCallId;
          piCallIds.set(part.toolCallId, id);
          return [
            { ...fields, type: "toolCall", id, name: part.toolName, arguments: part.input as JsonObject },
          ];
        });
        return { ...baseMessage, content };
      }
      default:
        return getToolResults(message).map(({ toolCallId, toolName, text, files, isError }) => ({
          ...source,
          role: "toolResult",
          toolCallId: piCallIds.get(toolCallId) ?? toolCallId,
          toolName,
          content: [{ type: "text", text } as const, ...files].map(toPiContent),
          isError,
          timestamp,
        }));
    }
  });
}

function toPromptParts(content: string | readonly (TextContent | ImageContent)[] | undefined) {
  return (typeof content === "string" ? [{ type: "text", text: content } as const] : (content ?? [])).map(
    (part) =>
      part.type === "text"
        ? part
        : ({ type: "file", mediaType: part.mimeType, data: { type: "data", data: part.data } } as const),
  );
}

function storeFields(fields: object): SharedV4ProviderOptions {
  return { pi: fields as JSONObject };
}

function loadFields<Fields>(owner: { providerOptions?: SharedV4ProviderOptions }): Fields | undefined {
  return owner.providerOptions?.pi as Fields | undefined;
}

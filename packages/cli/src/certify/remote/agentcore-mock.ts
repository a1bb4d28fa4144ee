import { existsSync, mkdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import type { IncomingMessage, RequestListener, ServerResponse } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import type { LanguageModelV4, LanguageModelV4FunctionTool, LanguageModelV4Message } from "@ai-sdk/provider";
import type {
  HarnessMessage,
  HarnessStopReason,
  HarnessTokenUsage,
  InvokeHarnessRequest,
  InvokeHarnessStreamOutput,
} from "@aws-sdk/client-bedrock-agentcore";
import type { TokenUsage } from "@midturn/sdk-server";
import { getFinishReason, toTokenUsage } from "@midturn/sdk-server/steps";
import { EventStreamCodec } from "@smithy/core/event-streams";

const stopReasonsByFinishReason: Record<string, HarnessStopReason> = {
  length: "max_tokens",
  "content-filter": "content_filtered",
};

const codec = new EventStreamCodec(
  (bytes) => Buffer.from(bytes).toString(),
  (text) => Buffer.from(text),
);

/**
 * Mocks AWS's `InvokeHarness` for inline tools, following the AWS SDK's own types. It stores each session's
 * conversation in `directory`, but stores a round of tool calls only when it is sent back with its results.
 */
export function createAgentCoreMock(model: LanguageModelV4, directory: string): RequestListener {
  mkdirSync(directory, { recursive: true });

  async function handleInvocation(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const abortController = new AbortController();
    response.once("close", () => abortController.abort());
    const { messages = [], tools = [] } = (await json(request)) as InvokeHarnessRequest;
    const file = join(
      directory,
      encodeURIComponent(String(request.headers["x-amzn-bedrock-agentcore-runtime-session-id"])),
    );
    const prompt = [
      ...(existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : []),
      ...messages.flatMap(toPromptMessages),
    ];
    const saveConversation = (answer: string) => {
      const assistantMessages = answer.trim()
        ? [{ role: "assistant", content: [{ type: "text", text: answer }] }]
        : [];
      writeFileSync(`${file}.new`, JSON.stringify([...prompt, ...assistantMessages]));
      renameSync(`${file}.new`, file);
    };

    const toolDefinitions = tools.map(({ name, config }) => ({
      type: "function",
      name,
      ...config?.inlineFunction,
    }));
    const { stream } = await model.doStream({
      prompt,
      tools: toolDefinitions as LanguageModelV4FunctionTool[],
      abortSignal: abortController.signal,
    });
    saveConversation("");
    response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });
    const sendEvent = (event: InvokeHarnessStreamOutput) => response.write(encodeEvent(event));
    sendEvent({ messageStart: { role: "assistant" } });

    let [answer, toolCallCount] = ["", 0];
    for await (const part of stream) {
      if (part.type === "error") throw part.error;
      if (part.type === "text-delta") {
        answer += part.delta;
        saveConversation(answer);
        sendEvent({ contentBlockDelta: { contentBlockIndex: 0, delta: { text: part.delta } } });
      } else if (part.type === "reasoning-delta") {
        sendEvent({
          contentBlockDelta: { contentBlockIndex: 0, delta: { reasoningContent: { text: part.delta } } },
        });
      } else if (part.type === "tool-call") {
        const contentBlockIndex = ++toolCallCount;
        sendEvent({
          contentBlockStart: {
            contentBlockIndex,
            start: { toolUse: { toolUseId: part.toolCallId, name: part.toolName } },
          },
        });
        sendEvent({ contentBlockDelta: { contentBlockIndex, delta: { toolUse: { input: part.input } } } });
        sendEvent({ contentBlockStop: { contentBlockIndex } });
      } else if (part.type === "finish") {
        if (getFinishReason(part, model) === "error") continue;
        const usage = toTokenUsage(part.usage);
        const stopReason =
          stopReasonsByFinishReason[part.finishReason.unified] ??
          (toolCallCount > 0 ? "tool_use" : "end_turn");
        if (stopReason === "tool_use") saveConversation("");
        sendEvent({ messageStop: { stopReason } });
        if (part.usage.inputTokens.total !== undefined)
          sendEvent({ metadata: { usage: toAwsUsage(usage), metrics: undefined } });
      }
    }
    response.end();
  }

  return (request, response) => {
    handleInvocation(request, response).catch(({ statusCode, message }) => {
      if (response.headersSent) return response.end();
      const [status, type] = toAwsError(statusCode);
      return response
        .writeHead(status, { "x-amzn-errortype": type, "content-type": "application/json" })
        .end(JSON.stringify({ message }));
    });
  };
}

/** Maps the model's HTTP status to an AWS error. Only a request that the model rejected becomes a 4xx. */
function toAwsError(modelStatus = 500): [status: number, type: string] {
  if (modelStatus === 429) return [429, "ThrottlingException"];
  const isRefusal = modelStatus >= 400 && modelStatus < 500;
  return isRefusal ? [400, "ValidationException"] : [500, "InternalServerException"];
}

function toAwsUsage({ inputTokens = 0, outputTokens = 0, ...usage }: TokenUsage): HarnessTokenUsage {
  return {
    inputTokens: inputTokens - (usage.cachedInputTokens ?? 0) - (usage.cacheWriteTokens ?? 0),
    outputTokens,
    totalTokens: inputTokens + outputTokens,
    cacheReadInputTokens: usage.cachedInputTokens,
    cacheWriteInputTokens: usage.cacheWriteTokens,
  };
}

/** Encodes an event in AWS's event stream framing. */
export function encodeEvent(event: InvokeHarnessStreamOutput): Uint8Array {
  const [[type, value]] = Object.entries(event) as [[string, unknown]];
  const headers = { ":message-type": "event", ":event-type": type, ":content-type": "application/json" };
  return codec.encode({
    headers: Object.fromEntries(
      Object.entries(headers).map(([name, text]) => [name, { type: "string", value: text }]),
    ),
    body: Buffer.from(JSON.stringify(value)),
  });
}

function toPromptMessages({ role, content = [] }: HarnessMessage): LanguageModelV4Message[] {
  const texts = content.flatMap(({ text }) => (text ? [{ type: "text", text } as const] : []));
  if (role === "assistant") {
    const calls = content.flatMap(({ toolUse }) =>
      toolUse
        ? [
            {
              type: "tool-call",
              toolCallId: toolUse.toolUseId ?? "",
              toolName: toolUse.name ?? "",
              input: toolUse.input,
            } as const,
          ]
        : [],
    );
    return [{ role, content: [...texts, ...calls] }];
  }
  const results = content.flatMap(({ toolResult }) => {
    const output = { type: "text", value: toolResult?.content?.[0]?.text ?? "" } as const;
    return toolResult
      ? [{ type: "tool-result", toolCallId: toolResult.toolUseId ?? "", toolName: "", output } as const]
      : [];
  });
  const toolMessages: LanguageModelV4Message[] =
    results.length > 0 ? [{ role: "tool", content: results }] : [];
  return texts.length > 0 ? [...toolMessages, { role: "user", content: texts }] : toolMessages;
}

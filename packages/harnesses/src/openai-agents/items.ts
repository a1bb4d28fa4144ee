import type { LanguageModelV4FilePart, LanguageModelV4Message } from "@ai-sdk/provider";
import {
  getBase64Data,
  getText,
  getToolCalls,
  getToolResults,
  type ModelToolCall,
} from "@midturn/sdk-server/steps";
import {
  type AgentInputItem,
  assistant,
  type FunctionCallItem,
  type protocol,
  system,
  user,
} from "@openai/agents";

/** Converts a prompt message to the SDK's input items. */
export function toInputItems(message: LanguageModelV4Message): AgentInputItem[] {
  switch (message.role) {
    case "system":
      return [system(message.content)];
    case "user":
      return [
        user(
          message.content.map((part) =>
            part.type === "text" ? { type: "input_text", text: part.text } : toFileContent(part),
          ),
        ),
      ];
    case "assistant": {
      const text = getText(message.content);
      const calls = getToolCalls(message.content).map((call) =>
        toCallItem({ ...call, arguments: JSON.stringify(call.input) }),
      );
      return text ? [assistant(text), ...calls] : calls;
    }
    case "tool":
      return getToolResults(message).map(({ toolCallId: callId, toolName: name, text: output }) => ({
        type: "function_call_result",
        status: "completed",
        callId,
        name,
        output,
      }));
  }
}

/** Converts a tool call to the SDK's item. */
export function toCallItem(call: ModelToolCall): FunctionCallItem {
  return { type: "function_call", callId: call.id, name: call.name, arguments: call.arguments };
}

function toFileContent(part: LanguageModelV4FilePart): protocol.UserContent {
  const url = `data:${part.mediaType};base64,${getBase64Data(part)}`;
  if (part.mediaType.startsWith("image/")) return { type: "input_image", image: url };
  return { type: "input_file", file: url, filename: part.filename ?? "attachment" };
}

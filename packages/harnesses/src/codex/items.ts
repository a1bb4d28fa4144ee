import { ToolOutcome } from "@midturn/protocol";
import type { Report } from "@midturn/sdk-server";
import { formatContent } from "../stdio/input.js";
import type { ThreadItem } from "./protocol.js";

/** Converts an item to a `toolCall` report. Returns undefined if it is not a tool item. */
export function toToolCallReport(item: ThreadItem): Report | undefined {
  const createReport = (name: string, input: unknown): Report => ({
    type: "toolCall",
    id: item.id,
    name,
    arguments: JSON.stringify(input ?? {}),
  });
  switch (item.type) {
    case "commandExecution":
      return createReport("exec_command", { command: item.command, cwd: item.cwd });
    case "fileChange":
      return createReport("apply_patch", { changes: item.changes });
    case "mcpToolCall":
      return createReport(`mcp__${item.server}__${item.tool}`, item.arguments);
    case "webSearch":
      return createReport("web_search", { query: item.query });
    case "imageView":
      return createReport("view_image", { path: item.path });
    default:
      return undefined;
  }
}

/** Converts a completed tool item to a `toolResult` report. */
export function toToolResultReport(item: ThreadItem): Report {
  const outcome = outcomesByStatus[item.status ?? "completed"] ?? ToolOutcome.UNKNOWN;
  const structuredOutput = (item.type === "mcpToolCall" && item.result?.structuredContent) || undefined;
  return { type: "toolResult", callId: item.id, outcome, output: getToolOutput(item), structuredOutput };
}

const outcomesByStatus: Record<string, ToolOutcome> = {
  completed: ToolOutcome.OK,
  failed: ToolOutcome.ERROR,
  declined: ToolOutcome.DENIED,
};

function getToolOutput(item: ThreadItem): string {
  if (item.type === "commandExecution") return item.aggregatedOutput ?? "";
  if (item.type !== "mcpToolCall") return "";
  const { content = [], structuredContent } = item.result ?? {};
  const text = item.error?.message ?? formatContent(content);
  // Codex sends `structuredContent` to the model in place of `content`, so the output must contain it.
  const json = structuredContent ? JSON.stringify(structuredContent) : "";
  return text.includes(json) ? text : [text, json].filter(Boolean).join("\n");
}

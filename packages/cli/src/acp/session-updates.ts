import { randomUUID } from "node:crypto";
import type { ContentBlock, SessionUpdate } from "@agentclientprotocol/sdk";
import { type SessionHandle, type ToolCall, ToolOutcome, TurnEndReason, textOf } from "@midturn/sdk-client";
import { describeMessage, describeProgress, describeTurnEnd } from "@midturn/sdk-client/labels";
import { parseCallArguments, type Update } from "@midturn/sdk-client/updates";
import { loadFileBlock, toTextBlock } from "./content.js";

/** Converts an update of `session` to ACP's `session/update` notifications. */
export async function toSessionUpdates(session: SessionHandle, update: Update): Promise<SessionUpdate[]> {
  switch (update.type) {
    case "message": {
      const blocks = update.message.content.map(({ part }) =>
        part.case === "file" ? loadFileBlock(session, part.value) : toTextBlock(part.value ?? ""),
      );
      const messageId = update.message.id;
      return (await Promise.all(blocks)).map((content) => ({
        sessionUpdate: "user_message_chunk",
        messageId,
        content,
      }));
    }
    case "text":
      return [createAgentChunk(update.stepId, toTextBlock(update.text))];
    case "reasoning":
      return [
        { sessionUpdate: "agent_thought_chunk", messageId: update.partId, content: toTextBlock(update.text) },
      ];
    case "file":
      return [createAgentChunk(update.stepId, await loadFileBlock(session, update.file))];
    case "source": {
      const { id, title, url: uri } = update.source;
      return uri ? [createAgentChunk(update.stepId, { type: "resource_link", uri, name: title || id })] : [];
    }
    case "toolCall":
      return [{ sessionUpdate: "tool_call", status: "in_progress", ...describeCall(update) }];
    case "toolProgress": {
      const content = [{ type: "content", content: toTextBlock(describeProgress(update.progress)) } as const];
      return [{ sessionUpdate: "tool_call_update", toolCallId: update.toolCallId, content }];
    }
    case "toolResult": {
      const { outcome, output, files } = update.result;
      const blocks = [
        toTextBlock(output),
        ...(await Promise.all(files.map((file) => loadFileBlock(session, file)))),
      ];
      return [
        {
          sessionUpdate: "tool_call_update",
          toolCallId: update.toolCallId,
          status: outcome === ToolOutcome.OK ? "completed" : "failed",
          content: blocks.map((content) => ({ type: "content", content })),
        },
      ];
    }
    case "stepDiscarded":
      return [createStatusChunk("The agent discarded the text above.")];
    case "entriesRemoved":
      return [
        createStatusChunk("The conversation was rewound or restored. Load the session again to see it."),
      ];
    case "queueStatus": {
      const { message } = update;
      if (!message.reason) return [];
      return [createStatusChunk(`${describeMessage(message).text} Your message was: ${textOf(message)}`)];
    }
    case "turnEnded": {
      const { reason } = update.turnEnded;
      const hasFailed = reason === TurnEndReason.FAILED || reason === TurnEndReason.LOST;
      return hasFailed ? [createStatusChunk(describeTurnEnd(update.turnEnded).text)] : [];
    }
    default:
      return [];
  }
}

/** Returns the fields that identify a tool call to an ACP client. */
export function describeCall({ toolCallId, call }: { toolCallId: string; call: ToolCall }): {
  toolCallId: string;
  title: string;
  name: string;
  rawInput: unknown;
} {
  return { toolCallId, title: call.name, name: call.name, rawInput: parseCallArguments(call) };
}

/** Creates a separate agent message, for a state that ACP cannot represent. */
export function createStatusChunk(text: string): SessionUpdate {
  return createAgentChunk(randomUUID(), toTextBlock(`\n\n[Midturn] ${text}\n\n`));
}

function createAgentChunk(messageId: string, content: ContentBlock): SessionUpdate {
  return { sessionUpdate: "agent_message_chunk", messageId, content };
}

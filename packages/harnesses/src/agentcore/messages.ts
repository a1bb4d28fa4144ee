import { randomUUID } from "node:crypto";
import type { HarnessContentBlock, HarnessMessage } from "@aws-sdk/client-bedrock-agentcore";
import { getToolCalls, type Step, ToolOutcome, textOf, type UserMessage } from "@midturn/protocol";
import { attributeMessages, type TurnContext } from "@midturn/sdk-server";
import { parseToolArguments, toUserMessage } from "@midturn/sdk-server/steps";
import { toValidToolName } from "../tool-name.js";

/** A step that ended with inline tool calls. The service stores it only when it is sent back with the results. */
export interface ToolRound {
  readonly id: string;
  readonly step: Step;
  readonly callIds: readonly string[];
  /** Replacement call ids to send, by original id. */
  readonly aliases?: ReadonlyMap<string, string>;
}

/** Returns the session's latest round. It is from an earlier turn if that turn stopped before sending it. */
export async function getLatestRound(turn: TurnContext): Promise<ToolRound | undefined> {
  let round: ToolRound | undefined;
  let roundCount = 0;
  for await (const { entry, providerData } of turn.history()) {
    if (entry.case === "step" && providerData)
      round = { id: `${++roundCount}`, step: entry.value, callIds: JSON.parse(providerData) };
  }
  return round;
}

/** Replaces the call ids of a round that the service may already have. Providers reject duplicate call ids. */
export function replaceCallIds(round: ToolRound): ToolRound {
  return { ...round, aliases: new Map(round.callIds.map((id) => [id, `tooluse_${randomUUID()}`])) };
}

/** Builds the messages of an invocation: `round` with its results, then one block for each part of the user messages. */
export async function buildMessages(
  turn: TurnContext,
  round: ToolRound | undefined,
  pendingMessages: readonly UserMessage[],
  bridgeAfterTools: boolean,
): Promise<HarnessMessage[]> {
  const attributedMessages = await attributeMessages(turn, pendingMessages);
  const userMessages = await Promise.all(attributedMessages.map((message) => toUserMessage(turn, message)));
  const parts = userMessages.flatMap((message) => (message.role === "user" ? message.content : []));
  const textBlocks = parts.flatMap((part) => (part.type === "text" ? [{ text: part.text }] : []));
  if (!round) return [{ role: "user", content: textBlocks }];

  const { step, callIds, aliases } = round;
  const getSentId = (id: string) => aliases?.get(id) ?? id;
  const calls = getToolCalls(step).filter(({ id }) => callIds.includes(id));
  const toolUses = calls.map((call) => ({
    toolUse: {
      toolUseId: getSentId(call.id),
      name: toValidToolName(call.name),
      input: (parseToolArguments(call) ?? {}) as never,
    },
  }));
  const results = calls.map(({ id }): HarnessContentBlock => {
    const { outcome, output } = step.results.find(({ callId }) => callId === id) ?? {};
    const status = outcome === ToolOutcome.OK ? "success" : "error";
    const text = output?.trim() ? output : "(no output)";
    return { toolResult: { toolUseId: getSentId(id), status, content: [{ text }] } };
  });

  const assistantText = textOf(step);
  const assistantMessage: HarnessMessage = {
    role: "assistant",
    content: [...(assistantText.trim() ? [{ text: assistantText }] : []), ...toolUses],
  };
  if (!bridgeAfterTools || textBlocks.length === 0)
    return [assistantMessage, { role: "user", content: [...results, ...textBlocks] }];
  const separatorMessage: HarnessMessage = { role: "assistant", content: [{ text: "I have the results." }] };
  return [
    assistantMessage,
    { role: "user", content: results },
    separatorMessage,
    { role: "user", content: textBlocks },
  ];
}

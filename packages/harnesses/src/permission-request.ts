import { randomUUID } from "node:crypto";
import { ToolOutcome } from "@midturn/protocol";
import type { TurnContext } from "@midturn/sdk-server";

/**
 * Requests approval for an action that no reported tool call describes. The action is recorded in the
 * transcript as a tool call named `request_permission`, whose arguments are `details`.
 */
export async function requestPermission(
  turn: TurnContext,
  details: object,
): Promise<{ callId: string; isApproved: boolean }> {
  const callId = randomUUID();
  await turn.emit({
    type: "toolCall",
    id: callId,
    name: "request_permission",
    arguments: JSON.stringify(details),
  });
  const isApproved = await turn.approve(callId);
  if (isApproved)
    await turn.emit({ type: "toolResult", callId, outcome: ToolOutcome.OK, output: "Approved." });
  return { callId, isApproved };
}

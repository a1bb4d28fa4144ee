import { hash } from "node:crypto";
import { getToolCalls } from "@midturn/protocol";
import type { TurnContext } from "../harness.js";
import type { ModelToolCall } from "./tool-call.js";

/**
 * Derives a call's key from stored data only, so that a resumed turn derives the same key.
 *
 * @param roundIndex - From `countToolRounds`. It distinguishes steps in which the model reuses a call id.
 */
export function computeIdempotencyKey(turn: TurnContext, roundIndex: number, call: ModelToolCall): string {
  const fields = [turn.tenant, turn.sessionId, turn.turnId, roundIndex, call.id, call.name, call.arguments];
  return hash("sha256", JSON.stringify(fields.map((field) => String(field).toWellFormed())));
}

/** Counts the ended steps of the current turn that have tool calls. */
export async function countToolRounds(turn: TurnContext): Promise<number> {
  let roundCount = 0;
  for await (const { entry } of turn.history({ skipSummarized: true })) {
    if (entry.case === "turnEnded") roundCount = 0;
    else if (entry.case === "step" && getToolCalls(entry.value).length > 0) roundCount++;
  }
  return roundCount;
}

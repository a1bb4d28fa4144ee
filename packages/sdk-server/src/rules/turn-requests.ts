import { create } from "@bufbuild/protobuf";
import { ContentPartSchema, Fallback, Mode, Timing } from "@midturn/protocol";
import { TurnRequestSchema } from "../records.js";
import { admitMessage } from "./admission.js";
import type { RequestTurn } from "./commands.js";
import type { Draft } from "./draft.js";

const contextRouting = { mode: Mode.CONTEXT, turnId: "", fallback: Fallback.QUEUE, timing: Timing.NEXT_STEP };

/** Stores a harness's request for a turn, merged with any that is waiting. */
export function requestTurn(draft: Draft, { sender, options, context }: RequestTurn): void {
  draft.requireFeature("agent_turns");
  const text = context?.trim() && context;
  if (text) admitHarnessContext(draft, text);
  const requiresContext = !!text && (draft.state.turnRequest?.requiresContext ?? true);
  draft.state.turnRequest = create(TurnRequestSchema, { sender, options, requiresContext });
}

function admitHarnessContext(draft: Draft, text: string): void {
  const messageId = `${draft.idPrefix}-c${draft.nextSequence}`;
  const content = [create(ContentPartSchema, { part: { case: "text", value: text } })];
  admitMessage(
    draft,
    { sender: "", mayControl: false, maySteer: true },
    { type: "send", messageId, fingerprint: messageId, content, metadata: {}, routing: contextRouting },
  );
}

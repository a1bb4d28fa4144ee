import {
  MessageState,
  Mode,
  QueueGroup,
  QueuePolicy,
  StepOutcome,
  ToolOutcome,
  TurnEndReason,
} from "@midturn/protocol";
import type { ScriptedSession } from "../host/session.js";

/** Admits a steer for the running turn. */
export function admitSteer(session: ScriptedSession, id: string, queueIndex = 0): void {
  const turnId = session.state.turn?.id;
  session.putMessage(
    id,
    { state: MessageState.STEERING, mode: Mode.STEER, group: QueueGroup.FRONT, turnId },
    queueIndex,
  );
}

/** Appends one or more events of every type. `session` must have a step in progress. */
export function appendEveryEventType(session: ScriptedSession): void {
  for (const text of ["Which ", "ones?"]) session.appendEvent({ case: "reasoningDelta", value: { text } });
  session.appendText("Again, ", "Again, ", "in Zürich 🏔\n");
  const approvalId = session.requestApproval();
  const callId = session.state.turn?.approvals[0]?.call?.id;
  session.putMessage("later");
  admitSteer(session, "steer");
  session.appendEvent({ case: "approvalResolved", value: { approvalId, approved: true, actor: "user" } });
  session.appendEvent({ case: "custom", value: { name: "scripted.progress", json: "50" } });
  session.appendEvent({
    case: "toolResult",
    value: { callId, outcome: ToolOutcome.OK, output: "Deployed." },
  });
  session.endStep();
  session.takeMessage("steer");
  session.startStep();
  session.appendText("Half an ans");
  session.appendEvent({ case: "sessionUpdated", value: { metadata: { title: "A deploy" } } });
  session.appendEvent({
    case: "turnStopping",
    value: { reason: TurnEndReason.STOPPED, queue: QueuePolicy.HOLD },
  });
  session.putMessage("later", { state: MessageState.HELD, reason: "turn_stopped" });
  session.endStep(StepOutcome.CUT);
  session.endTurn(TurnEndReason.STOPPED);
}

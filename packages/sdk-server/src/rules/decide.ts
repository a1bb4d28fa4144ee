import { admitMessage, findTurn } from "./admission.js";
import { applyApprovalAnswer, beginCall, requestApproval } from "./approvals.js";
import { updateMessage, updateQueue, withdrawMessage } from "./changes.js";
import type { ClientCommand, Command, HarnessCommand, RunId } from "./commands.js";
import { checkMetadata } from "./content.js";
import { Draft } from "./draft.js";
import { applyBlockedSteerFallbacks } from "./fallback.js";
import { applyInputAnswer, consumeInput, requestInput } from "./inputs.js";
import { adoptTurn, releaseTurnIfAwaitingClient } from "./recovery.js";
import { applyReport } from "./reports.js";
import type { Decision, DecisionContext, SessionState } from "./state.js";
import { stopTurn } from "./stop.js";
import { takeMessages } from "./take.js";
import { requestTurn } from "./turn-requests.js";
import { startNextTurn } from "./turn-start.js";
import { endTurn, finishRun } from "./turns.js";

/**
 * Computes the effect of a command on a session. It is pure, with no clock and no I/O. Every race in the
 * protocol is resolved here, by the order of the commands.
 *
 * @throws {RefusalError} If the command is refused.
 */
export function decide(state: SessionState, command: Command, context: DecisionContext): Decision {
  const draft = new Draft(state, context, "caller" in command ? command.caller.sender : "");
  if ("caller" in command) applyClientCommand(draft, command);
  else if ("run" in command) applyHarnessCommand(draft, command);
  else if (command.type === "requestTurn") requestTurn(draft, command);
  else if (command.type === "adopt") adoptTurn(draft);
  else if (command.type === "abandon" && draft.isDraining) draft.releaseTurn();

  const mayBlockSteers = draft.messages.size > 0 || draft.state.turn?.stopping !== state.turn?.stopping;
  if (draft.state.turn && mayBlockSteers) applyBlockedSteerFallbacks(draft);
  releaseTurnIfAwaitingClient(draft);
  // With no harness running, a stop completes immediately.
  if (draft.state.turn?.stopping && !draft.run.host) endTurn(draft, draft.state.turn.stopping.reason);
  if (!draft.state.turn) startNextTurn(draft);
  return draft;
}

/** Whether `id` is the current run of the session's turn. Any other run is fenced. */
export function isCurrentRun({ turn, run }: SessionState, id: RunId): boolean {
  return turn?.id === id.turnId && run?.number === id.number && run.host !== "";
}

/** Creates the error for a report from a run that is no longer current. */
export function createFencedRunError({ number, turnId }: RunId): Error {
  return new Error(`Run ${number} of turn ${turnId} is no longer current; report rejected.`);
}

function applyClientCommand(draft: Draft, command: ClientCommand): void {
  const { caller } = command;
  switch (command.type) {
    case "send":
      admitMessage(draft, caller, command);
      break;
    case "updateMessage":
      updateMessage(draft, caller, command);
      break;
    case "withdraw":
      withdrawMessage(draft, caller, command.messageId);
      break;
    case "updateQueue":
      updateQueue(draft, caller, command);
      break;
    case "stop":
      stopTurn(draft, caller, findTurn(draft, command.turnId), command);
      break;
    case "answer":
      applyApprovalAnswer(draft, caller, command);
      break;
    case "answerInput":
      applyInputAnswer(draft, caller, command);
      break;
    case "setMetadata":
      checkMetadata(command.metadata, draft.agent.capabilities);
      draft.emit({ case: "sessionUpdated", value: { metadata: command.metadata } });
  }
}

function applyHarnessCommand(draft: Draft, command: HarnessCommand): void {
  if (!isCurrentRun(draft.state, command.run)) throw createFencedRunError(command.run);
  switch (command.type) {
    case "report":
      if (draft.run.isUnstarted) draft.updateRun({ isUnstarted: false });
      for (const report of command.reports) applyReport(draft, report);
      break;
    case "take":
      takeMessages(draft);
      break;
    case "requestApproval":
      requestApproval(draft, command.callId);
      break;
    case "beginCall":
      beginCall(draft, command.callId);
      break;
    case "requestInput":
      requestInput(draft, command);
      break;
    case "consumeInput":
      consumeInput(draft, command.callId);
      break;
    case "lost":
      if (draft.isDraining) draft.releaseTurn();
      else adoptTurn(draft);
      break;
    case "finish":
      finishRun(draft, command);
  }
}

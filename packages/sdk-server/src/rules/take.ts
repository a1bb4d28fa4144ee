import { getToolCalls, MessageState, Receipt, Timing, type UserMessage } from "@midturn/protocol";
import { getMessage } from "../records.js";
import { countOpenRequests } from "./calls.js";
import { isSteerable } from "./content.js";
import type { Draft } from "./draft.js";
import type { AgentRules, SessionState } from "./state.js";
import { assignInputStep } from "./steps.js";

/** Whether a `take` command would return any steer now. */
export function canTake(state: SessionState, agent: AgentRules): boolean {
  return getWaitingSteers(state, agent).length > 0 && !isBlockedByEarlierTake(state, agent);
}

/** Whether a waiting steer has `TIMING_NOW`, and so should abort the model's stream. */
export function shouldCutStream(state: SessionState, agent: AgentRules): boolean {
  return getWaitingSteers(state, agent).some(({ timing }) => timing === Timing.NOW);
}

/** Assigns the waiting steers and context messages to the harness. Context alone never causes a model request. */
export function takeMessages(draft: Draft): void {
  const { state, agent } = draft;
  if (!acceptsMessages(state, agent) || isBlockedByEarlierTake(state, agent)) return;
  const steers = getWaitingSteers(state, agent);
  if (steers.length === 0 && !isRequestDue(draft)) return;
  const messages = [...steers, ...getSteerableContext(draft)];
  if (messages.length > 0) markProcessing(draft, messages);
}

/** Marks messages as `PROCESSING` in the running turn, in order of rank. */
export function markProcessing(draft: Draft, messages: readonly UserMessage[]): void {
  if (!hasUnresolvedTake(draft.state)) draft.updateRun({ exposed: false });
  const step = hasInferredReceipts(draft.agent) ? assignInputStep(draft) : 0;
  const records = messages.map((message) => draft.getRecord(message)).sort((a, b) => a.rank - b.rank);
  for (const message of records.map(getMessage)) {
    draft.updateMessage(message, { state: MessageState.PROCESSING, turnId: draft.turn.id, step });
  }
}

/** Whether a completed turn is the harness's only evidence of delivery. */
export function hasInferredReceipts({ capabilities }: AgentRules): boolean {
  return capabilities.receipt === Receipt.INFERRED;
}

// If the messages of an earlier `take` were returned after later ones were delivered, they would be reordered.
// Inferred receipts and a retried `take` are safe, because all their messages get the same outcome.
function isBlockedByEarlierTake(state: SessionState, agent: AgentRules): boolean {
  return hasUnresolvedTake(state) && !hasInferredReceipts(agent) && !state.run?.retake;
}

function acceptsMessages({ turn, run }: SessionState, { maxSteps }: AgentRules): boolean {
  return !!turn && !!run && !turn.stopping && countOpenRequests(turn) === 0 && run.stepsUsed < maxSteps;
}

/** Whether the harness will send another model request even if it takes nothing. */
function isRequestDue({ turn: { step }, run }: Draft): boolean {
  return step ? getToolCalls(step).length > 0 : run.isRequestDue;
}

/** Returns the waiting context messages before the first one that cannot join a running turn. */
function getSteerableContext(draft: Draft): UserMessage[] {
  const messages = draft.getQueuedContextMessages();
  const endIndex = messages.findIndex((message) => !isSteerable(message, draft.agent.capabilities));
  return endIndex < 0 ? messages : messages.slice(0, endIndex);
}

function hasUnresolvedTake({ queue }: SessionState): boolean {
  return queue[0]?.state === MessageState.PROCESSING;
}

/** Returns the waiting steers, if the turn can accept them. They follow the taken messages in the queue. */
function getWaitingSteers(state: SessionState, agent: AgentRules): UserMessage[] {
  if (!acceptsMessages(state, agent)) return [];
  const waitingSteers: UserMessage[] = [];
  for (const message of state.queue) {
    if (message.state === MessageState.STEERING) waitingSteers.push(message);
    else if (message.state !== MessageState.PROCESSING) break;
  }
  return waitingSteers;
}

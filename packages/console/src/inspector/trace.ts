import {
  addEventUsage,
  isFinal,
  type SessionEvent,
  type StepOutcome,
  type TurnEnded,
  type Usage,
  type UserMessage,
} from "@midturn/sdk-client";

/** A time interval, in epoch milliseconds. `end` is unset while it is in progress. */
export interface Span {
  readonly start: number;
  end?: number;
}

/** A model request and its tool calls. */
export interface StepTrace extends Span {
  readonly number: number;
  /** The time of the first tool call. */
  toolsStart?: number;
  readonly tools: string[];
  outcome?: StepOutcome;
}

/** A message's states in order, each with the latest version of the message in that state. */
export type StateHistory = (Span & { message: UserMessage })[];

/** A turn, and the messages that changed during it. */
export interface TurnTrace extends Span {
  readonly id: string;
  readonly steps: StepTrace[];
  readonly histories: Map<string, StateHistory>;
  ended?: TurnEnded;
  /** The summed usage of its steps and compactions. */
  usage?: Usage;
}

/** Groups `events` into turns, oldest first. */
export function buildTurnTraces(events: readonly SessionEvent[]): TurnTrace[] {
  const turns: TurnTrace[] = [];
  const histories = new Map<string, StateHistory>();

  for (const sessionEvent of events) {
    const { event, time, turnId } = sessionEvent;
    if (event.case === "turnStarted")
      turns.push({ id: turnId, start: time, steps: [], histories: new Map() });
    const turn = turns.at(-1);
    const step = turn?.steps.at(-1);
    if (turn) turn.usage = addEventUsage(turn.usage, sessionEvent);
    if (event.case === "queueStatus" && event.value.message) {
      const { message } = event.value;
      const history = histories.get(message.id) ?? [];
      histories.set(message.id, appendState(history, message, time));
      if (turnId) turn?.histories.set(message.id, history);
    } else if (event.case === "stepStarted") {
      turn?.steps.push({ number: event.value.number, start: time, tools: [] });
    } else if (event.case === "toolCall" && step) {
      step.toolsStart ??= time;
      step.tools.push(event.value.name);
    } else if (event.case === "stepEnded" && step) {
      Object.assign(step, { end: time, outcome: event.value.outcome });
    } else if (event.case === "turnEnded" && turn) {
      Object.assign(turn, { end: time, ended: event.value });
    }
  }
  return turns;
}

function appendState(history: StateHistory, message: UserMessage, time: number): StateHistory {
  const lastState = history.at(-1);
  if (lastState?.message.state === message.state) lastState.message = message;
  else {
    if (lastState) lastState.end = time;
    history.push({ start: time, end: isFinal(message) ? time : undefined, message });
  }
  return history;
}

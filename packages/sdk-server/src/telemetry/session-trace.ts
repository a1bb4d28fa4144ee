import {
  MessageState,
  Mode,
  Receipt,
  type SessionEvent,
  StepOutcome,
  TurnEndReason,
  type UserMessage,
} from "@midturn/protocol";
import {
  type Attributes,
  type Context,
  context,
  ROOT_CONTEXT,
  type Span,
  SpanStatusCode,
  trace,
} from "@opentelemetry/api";
import { getMessage } from "../records.js";
import type { AgentRules, Decision, SessionState } from "../rules/state.js";
import type { SessionKey } from "../store/store.js";
import type { Telemetry } from "./telemetry.js";

/** One command's effect. */
export interface AppliedCommand {
  readonly before: SessionState;
  readonly decision: Decision;
  readonly agent: AgentRules;
  /** The trace context of the call that issued the command. */
  readonly call: Context | undefined;
}

/** Records metrics for one session's commits, and spans for the turns that this host runs. */
export class SessionTrace {
  /** The trace context of each queued message that was sent to this host. */
  readonly #callContexts = new Map<string, Context>();
  #turnSpan: Span | undefined;
  #stepSpan: Span | undefined;

  constructor(
    private readonly telemetry: Telemetry,
    private readonly key: SessionKey,
  ) {}

  /** Records the commands of a successful commit. */
  recordCommit(commands: readonly AppliedCommand[]): void {
    for (const applied of commands) {
      const { decision, before } = applied;
      const agentAttributes = { "midturn.agent": before.session.agentId };
      for (const record of decision.messages.values())
        this.#recordMessage(getMessage(record), applied, agentAttributes);
      for (const event of decision.events) this.#recordEvent(event, agentAttributes);
    }
  }

  /** Starts the turn's span, unless it has one, and calls `callback` in its context. */
  runInTurnSpan<Result>({ turn, session, queue }: SessionState, callback: () => Result): Result {
    if (!this.#turnSpan) {
      const [parentContext = ROOT_CONTEXT] =
        turn?.messageIds.flatMap((id) => this.#callContexts.get(id) ?? []) ?? [];
      const attributes = {
        "midturn.tenant": this.key.tenant,
        "midturn.session.id": session.id,
        "midturn.turn.id": turn?.id,
        "midturn.agent": session.agentId,
      };
      this.#turnSpan = this.telemetry.tracer.startSpan("turn", { attributes }, parentContext);
      // Another host's commits can also remove messages from the queue.
      const queuedIds = new Set(queue.map(({ id }) => id));
      for (const id of this.#callContexts.keys()) if (!queuedIds.has(id)) this.#callContexts.delete(id);
    }
    return context.with(trace.setSpan(ROOT_CONTEXT, this.#turnSpan), callback);
  }

  /** Ends the spans. The default outcome means that the turn moved to another host, or its session was deleted. */
  endTurn(outcome = "left"): void {
    this.#stepSpan?.setAttribute("midturn.outcome", outcome).end();
    this.#turnSpan?.setAttribute("midturn.outcome", outcome).end();
    this.#turnSpan = this.#stepSpan = undefined;
  }

  #recordMessage(
    message: UserMessage,
    { before, decision, agent, call }: AppliedCommand,
    attributes: Attributes,
  ): void {
    const { id, state, fallbackReason } = message;
    const previous = before.queue.find((other) => other.id === id);
    if (!previous && state !== MessageState.WITHDRAWN) {
      this.telemetry.queueDepth.record(decision.state.queue.length, attributes);
      if (call) this.#callContexts.set(id, call);
    }
    if (fallbackReason && fallbackReason !== previous?.fallbackReason)
      this.telemetry.fallbacks.add(1, { ...attributes, "midturn.reason": fallbackReason });

    // An inferred receipt arrives only at the end of the turn, so `PROCESSING` is the best estimate of delivery.
    const deliveredState =
      agent.capabilities.receipt === Receipt.INFERRED ? MessageState.PROCESSING : MessageState.DELIVERED;
    const { turn } = before;
    const isSteer =
      message.mode !== Mode.CONTEXT && turn?.id === message.turnId && !turn.messageIds.includes(id);
    if (state === deliveredState && isSteer) {
      // An edited message may have been queued before it became a steer.
      const seconds = Math.max(0, Date.now() - message.createTime) / 1000;
      if (message.revision === 1) this.telemetry.steerDuration.record(seconds, attributes);
      const steerSpanContext = trace.getSpanContext(this.#callContexts.get(id) ?? ROOT_CONTEXT);
      if (steerSpanContext)
        this.#turnSpan?.addLink({ context: steerSpanContext, attributes: { "midturn.message.id": id } });
    }
    if (state === MessageState.DELIVERED || state === MessageState.WITHDRAWN) this.#callContexts.delete(id);
  }

  #recordEvent({ event }: SessionEvent, attributes: Attributes): void {
    if (event.case === "stepStarted" && this.#turnSpan) {
      const options = { attributes: { "midturn.step": event.value.number } };
      this.#stepSpan = this.telemetry.tracer.startSpan(
        "step",
        options,
        trace.setSpan(ROOT_CONTEXT, this.#turnSpan),
      );
    } else if (event.case === "stepEnded") {
      this.#stepSpan?.setAttributes({
        "midturn.outcome": StepOutcome[event.value.outcome].toLowerCase(),
        "gen_ai.usage.input_tokens": event.value.usage?.inputTokens,
        "gen_ai.usage.output_tokens": event.value.usage?.outputTokens,
      });
      this.#stepSpan?.end();
      this.#stepSpan = undefined;
    } else if (event.case === "rewound") {
      this.telemetry.rewinds.add(1, attributes);
    } else if (event.case === "inputResolved") {
      const { cancelled, declined } = event.value;
      const outcome = cancelled ? "cancelled" : declined ? "declined" : "answered";
      this.telemetry.inputsResolved.add(1, { ...attributes, "midturn.outcome": outcome });
    } else if (event.case === "turnEnded") {
      const { reason, failure } = event.value;
      const outcome = TurnEndReason[reason].toLowerCase();
      this.telemetry.turnsEnded.add(1, { ...attributes, "midturn.outcome": outcome });
      if (failure) this.#turnSpan?.setStatus({ code: SpanStatusCode.ERROR, message: failure.code });
      this.endTurn(outcome);
    }
  }
}

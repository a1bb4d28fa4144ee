import { isDeepStrictEqual } from "node:util";
import { MessageState, Mode, type SessionEvent, type UserMessage } from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import { describeEvent } from "../kit/describe.js";
import type { EventLog, LogEntry } from "../kit/event-log.js";
import type { StateName } from "../kit/expect.js";
import type { ModelExchange, ToolUse } from "../kit/model-exchange.js";
import type { AgentProfile } from "../kit/profile.js";
import { type RecordedCall, wasRefused } from "../kit/recorded-call.js";
import { getMessageTokens } from "../kit/tokens.js";

/** The recorded events, RPCs, model requests and tool calls of one session. */
export interface Trace {
  readonly profile: AgentProfile;
  readonly log: EventLog;
  readonly changes: readonly MessageChange[];
  readonly calls: readonly RecordedCall[];
  readonly exchanges: readonly ModelExchange[];
  readonly toolUses: readonly ToolUse[];
  readonly marker: string;
  /** Whether the host was killed during the case. */
  readonly hasCrashed: boolean;
  /** Whether the session became idle and its whole log was read. Otherwise the trace may be truncated. */
  readonly isComplete: boolean;
}

/** A `queue_status` event. */
export interface MessageChange extends LogEntry {
  readonly message: UserMessage;
  readonly position: number | undefined;
  /** The previous version of the message. Undefined at admission. */
  readonly previous: UserMessage | undefined;
}

/** Returns the message changes in `log`, in order. */
export function getMessageChanges(log: EventLog): MessageChange[] {
  const latestMessageById = new Map<string, UserMessage>();
  return log.entries.flatMap((logEntry) => {
    const { event } = logEntry.event;
    if (event.case !== "queueStatus") return [];
    const { message, position } = event.value;
    if (!message)
      throw new CaseAssertionError("a message in every queue_status", describeEvent(logEntry.event), [
        "EVENT-3",
      ]);
    const previous = latestMessageById.get(message.id);
    latestMessageById.set(message.id, message);
    return [{ ...logEntry, message, position, previous }];
  });
}

/** Throws a violation of `requirementIds` (space-separated) unless `condition` is truthy. */
export type AssertRule = (requirementIds: string, condition: unknown, expected: string) => void;

/** Creates an assertion function that reports `describeActual()` as the actual value. */
export function createAssert(describeActual: () => string): AssertRule {
  return (requirementIds, condition, expected) => {
    if (!condition) throw new CaseAssertionError(expected, describeActual(), requirementIds.split(" "));
  };
}

/** Creates an assertion function whose failure report includes `event`. */
export function createEventAssert(event: SessionEvent): AssertRule {
  return createAssert(() => describeEvent(event));
}

/** Whether `message` is in one of `states`. */
export function isInState(message: UserMessage | undefined, ...states: StateName[]): boolean {
  return states.some((state) => message?.state === MessageState[state]);
}

/** Whether `message` has the mode `CONTEXT`. */
export function isContextMessage(message: UserMessage | undefined): boolean {
  return message?.mode === Mode.CONTEXT;
}

/** Returns the `QUEUED` messages of `queue` that can open a turn, which excludes context messages. */
export function getRunnableMessages(queue: readonly UserMessage[]): UserMessage[] {
  return queue.filter((message) => isInState(message, "QUEUED") && !isContextMessage(message));
}

/** Whether two messages or turns have equal options. */
export function hasSameOptions(
  first: Pick<UserMessage, "options">,
  second: Pick<UserMessage, "options">,
): boolean {
  return isDeepStrictEqual({ ...first.options }, { ...second.options });
}

/** Whether `collect_debounce_ms` allows an idle session to delay the turn of these `QUEUED` messages. */
export function mayDebounce({ profile }: Trace, messages: readonly UserMessage[]): boolean {
  return profile.capabilities.collectDebounceMs > 0 && messages.every(({ mode }) => mode === Mode.COLLECT);
}

/** Returns the trace tokens of every message version in `changes` that is in `state`. */
export function getTokensInState(changes: readonly MessageChange[], state: StateName): Set<string> {
  return new Set(
    changes.flatMap(({ message }) => (isInState(message, state) ? getMessageTokens(message) : [])),
  );
}

/** Returns the recorded calls to `methods`, excluding refused calls, which had no effect. */
export function getCalls<Request, Response = unknown>(
  { calls }: Trace,
  ...methods: string[]
): RecordedCall<Request, Response>[] {
  return calls.filter((call) => methods.includes(call.method) && !wasRefused(call)) as RecordedCall<
    Request,
    Response
  >[];
}

import { isDeepStrictEqual } from "node:util";
import { ConnectError } from "@connectrpc/connect";
import { codeToString } from "@connectrpc/connect/protocol-connect";
import {
  Fallback,
  MessageState,
  Mode,
  QueueGroup,
  type RefusalDetail,
  RefusalDetailSchema,
  type RefusalReason,
  Timing,
  type UserMessage,
} from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import { truncateText } from "../../text/truncate.js";
import { describeError, formatValue } from "./describe.js";

/** The name of a `MessageState` value. */
export type StateName = keyof typeof MessageState;

type OneOf<T> = T | readonly T[];

/** Expected fields of a message, with enum values by name. An array matches any of its elements. */
export interface MessageFields {
  readonly state?: OneOf<StateName>;
  readonly reason?: OneOf<string>;
  readonly fallbackReason?: OneOf<string>;
  readonly mode?: OneOf<keyof typeof Mode>;
  readonly requestedMode?: keyof typeof Mode;
  readonly timing?: keyof typeof Timing;
  readonly fallback?: keyof typeof Fallback;
  readonly group?: keyof typeof QueueGroup;
  readonly turnId?: string;
  readonly step?: number;
  readonly revision?: number;
  readonly sender?: string;
  readonly mayHaveBeenSeen?: boolean;
  /** The expected `failure.code`, or an empty string for no failure. */
  readonly failure?: OneOf<string>;
}

/** Asserts that `condition` is truthy. `expected` and `actual` appear in the failure report. */
export function expectThat(
  condition: unknown,
  expected: string,
  actual = "a false condition",
): asserts condition {
  if (!condition) throw new CaseAssertionError(expected, actual);
}

/** Asserts that two plain values are deeply equal. `label` names the value in the failure report. */
export function expectEqual<T>(actual: T, expected: NoInfer<T>, label: string): void {
  if (!isDeepStrictEqual(actual, expected))
    throw new CaseAssertionError(`${label}: ${formatValue(expected)}`, formatValue(actual));
}

/** Asserts that `message` is defined and has the `expected` fields. */
export function expectMessage(message: UserMessage | undefined, expected: MessageFields): void {
  expectThat(message, `a message with ${formatValue(expected)}`, "no message");
  const fields = {
    ...message,
    state: MessageState[message.state],
    mode: Mode[message.mode],
    requestedMode: Mode[message.requestedMode],
    timing: Timing[message.timing],
    fallback: Fallback[message.fallback],
    group: QueueGroup[message.group],
    failure: message.failure?.code ?? "",
  };
  const fieldNames = Object.keys(expected) as (keyof MessageFields)[];
  if (fieldNames.every((name) => [expected[name]].flat().includes(fields[name]))) return;
  const formatFields = (values: Partial<Record<keyof MessageFields, unknown>>) =>
    fieldNames.map((name) => `${name} ${[values[name]].flat().map(formatValue).join(" or ")}`).join(", ");
  throw new CaseAssertionError(
    `message ${truncateText(message.id, 40)} to have ${formatFields(expected)}`,
    formatFields(fields),
  );
}

/** Asserts that two arrays have the same ids in the same order. */
export function expectIds(
  actual: readonly { id: string }[],
  expected: readonly { id: string }[],
  label: string,
): void {
  expectEqual(getIds(actual), getIds(expected), label);
}

/** Returns the `id` of each item. */
export function getIds(items: readonly { id: string }[]): string[] {
  return items.map(({ id }) => id);
}

/** Awaits `call`, and returns its `ConnectError`, or undefined on success. Rethrows any other error. */
export async function captureConnectError(call: Promise<unknown>): Promise<ConnectError | undefined> {
  try {
    await call;
    return undefined;
  } catch (error) {
    if (error instanceof ConnectError) return error;
    throw error;
  }
}

/** Returns the `RefusalDetail` attached to `error`, if any. */
export function getRefusalDetail(error: ConnectError | undefined): RefusalDetail | undefined {
  return error?.findDetails(RefusalDetailSchema)[0];
}

/**
 * Asserts that `call` is refused with `reason`, and that the error message matches `messagePattern` if given.
 */
export async function expectRefusal(
  call: Promise<unknown>,
  reason: OneOf<RefusalReason>,
  messagePattern?: RegExp,
): Promise<RefusalDetail> {
  const error = await captureConnectError(call);
  const detail = getRefusalDetail(error);
  const reasons: readonly string[] = [reason].flat();
  expectThat(
    error && detail && reasons.includes(detail.reason),
    `a refusal with ${reasons.join(" or ")}`,
    error ? describeError(error) : "success",
  );
  if (messagePattern)
    expectThat(
      messagePattern.test(error.rawMessage),
      `an error message matching ${messagePattern}`,
      formatValue(error.rawMessage),
    );
  return detail;
}

/** Asserts that `call` fails with the Connect error `code`, such as `invalid_argument`. */
export async function expectCode(call: Promise<unknown>, code: string): Promise<ConnectError> {
  const error = await captureConnectError(call);
  expectThat(
    error && codeToString(error.code) === code,
    `the code ${code}`,
    error ? describeError(error) : "success",
  );
  return error;
}

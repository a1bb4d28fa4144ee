import { type DescMessage, equals, type MessageShape } from "@bufbuild/protobuf";
import {
  CapabilitiesSchema,
  type GetSessionRequest,
  type GetSessionResponse,
  type SessionEvent,
  SessionEventSchema,
  SessionSchema,
  TranscriptEntrySchema,
  TurnSchema,
  type UserMessage,
  UserMessageSchema,
} from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import { describeMessage, formatProto } from "../kit/describe.js";
import type { TestSession } from "../kit/session.js";
import { getFallbackReason } from "./admission.js";
import { createAssert, getCalls, getRunnableMessages, isInState, mayDebounce, type Trace } from "./trace.js";

/** Asserts that two arrays of Protobuf messages are equal, and reports the first difference. */
export function expectProtosEqual<Desc extends DescMessage>(
  schema: Desc,
  actual: readonly (MessageShape<Desc> | undefined)[],
  expected: readonly (MessageShape<Desc> | undefined)[],
  label: string,
  requirements?: string[],
): void {
  for (let index = 0; index < Math.max(actual.length, expected.length); index++) {
    const actualMessage: MessageShape<Desc> | undefined = actual[index];
    const expectedMessage: MessageShape<Desc> | undefined = expected[index];
    if (
      actualMessage === expectedMessage ||
      (actualMessage && expectedMessage && equals(schema, actualMessage, expectedMessage))
    )
      continue;
    throw new CaseAssertionError(
      `${label}: ${formatProto(schema, expectedMessage)}`,
      formatProto(schema, actualMessage),
      requirements,
    );
  }
}

/** Asserts that a reader received exactly the `expected` events. */
export function expectEvents(
  actual: readonly SessionEvent[],
  expected: readonly SessionEvent[],
  requirements?: string[],
): void {
  const [actualSequences, expectedSequences] = [actual, expected].map((events) =>
    events.map(({ sequence }) => sequence).join(" "),
  );
  if (actualSequences !== expectedSequences)
    throw new CaseAssertionError(
      expectedSequences ? `events ${expectedSequences}` : "no events",
      actualSequences || "none",
      requirements,
    );
  expectProtosEqual(SessionEventSchema, actual, expected, "the event that another reader received", [
    "EVENT-1",
  ]);
}

/**
 * Checks that a new stream replays the same log, and that `GetMessage` matches the latest event for one
 * message in each state. The session must be idle.
 */
export async function checkReadConsistency(session: TestSession): Promise<void> {
  const { log } = session;
  const { length } = log;
  const messages = new Map([...log.messages.values()].map((message) => [message.state, message]));
  const [reader, fetchedMessages] = await Promise.all([
    session.openStream().waitUntilCaughtUp(),
    Promise.all([...messages.values()].map((message) => session.getMessage(message))),
  ]);
  reader.close();
  expectEvents(reader.events.slice(0, length), log.events.slice(0, length), ["STREAM-1", "STREAM-2"]);
  expectProtosEqual(
    UserMessageSchema,
    fetchedMessages,
    [...messages.values()],
    "GetMessage to return the message in the latest event",
    ["EVENT-3"],
  );
}

/**
 * Checks that every snapshot equals the fold of the events up to its sequence, and shows no intermediate
 * state.
 */
export function checkSnapshots(trace: Trace): void {
  for (const { request, response } of getCalls<GetSessionRequest, GetSessionResponse>(trace, "GetSession")) {
    if (!response || response.sequence > trace.log.length || request.pageToken) continue;
    const foldedState = trace.log.getStateAt(response.sequence);
    const label = `the snapshot at #${response.sequence} to equal the fold, with`;
    const page = response.transcript.filter(({ entry }) => entry.case !== undefined);
    const olderEntryCount = Math.max(0, foldedState.transcript.length - page.length);
    expectProtosEqual(UserMessageSchema, response.queue, foldedState.queue, `${label} the queued message`, [
      "EVENT-2",
    ]);
    expectProtosEqual(TurnSchema, [response.turn], [foldedState.turn], `${label} the turn`, ["EVENT-2"]);
    expectProtosEqual(SessionSchema, [response.session], [foldedState.session], `${label} the session`, [
      "EVENT-2",
    ]);
    expectProtosEqual(
      TranscriptEntrySchema,
      page,
      foldedState.transcript.slice(olderEntryCount),
      `${label} the entry`,
      ["EVENT-2"],
    );
    expectProtosEqual(
      CapabilitiesSchema,
      [response.capabilities],
      [trace.profile.capabilities],
      "the same capabilities as GetCapabilities",
      ["CAP-1"],
    );

    const { queue, turn, cursor, nextPageToken, transcript } = response;
    const assertRule = createAssert(
      () =>
        `a snapshot at #${response.sequence} with ${transcript.length} entries and the queue [${queue.map(describeMessage).join(", ")}]`,
    );
    assertRule("EVENT-2", cursor, "a cursor in every snapshot");
    assertRule(
      "SESSION-2",
      transcript.length <= (request.pageSize || 100),
      "at most page_size transcript entries",
    );
    assertRule(
      "SESSION-2 EVENT-2",
      !!nextPageToken === olderEntryCount > 0,
      "a next_page_token exactly when older entries remain",
    );
    const runnableMessages = getRunnableMessages(queue);
    assertRule(
      "ORDER-2",
      turn || runnableMessages.length === 0 || mayDebounce(trace, runnableMessages),
      "no idle session with a QUEUED message",
    );
    for (const steer of queue.filter((message) => isInState(message, "STEERING"))) {
      // A snapshot does not expose message ranks, so earlier_message_waiting is checked only by the cases.
      const fallbackReason = getFallbackReason(trace.profile, steer, { ...foldedState, queue: [] });
      assertRule(
        "FALLBACK-1",
        !fallbackReason,
        `${steer.id} to fall back immediately, with fallback_reason ${fallbackReason}`,
      );
    }
  }
}

/**
 * Checks read-after-write consistency: each message in an RPC response is in the log, and in every snapshot
 * requested later.
 */
export function checkResponses(trace: Trace): void {
  const snapshots = getCalls<unknown, GetSessionResponse>(trace, "GetSession");
  const methods = [
    "SendMessage",
    "Steer",
    "GetMessage",
    "UpdateMessage",
    "WithdrawMessage",
    "UpdateQueue",
    "StopTurn",
  ];
  for (const call of getCalls<unknown, { message?: UserMessage; messages?: UserMessage[] }>(
    trace,
    ...methods,
  )) {
    const { method, response, startedAt, endedAt = 0 } = call;
    for (const returnedMessage of response?.messages ?? (response?.message ? [response.message] : [])) {
      const versions = trace.changes.filter(({ message }) => message.id === returnedMessage.id);
      const matches = versions.filter(({ message }) => equals(UserMessageSchema, message, returnedMessage));
      const assertRule = createAssert(
        () => `${method} returned ${formatProto(UserMessageSchema, returnedMessage)}`,
      );
      const [firstMatch] = matches;
      if (!firstMatch && !trace.isComplete) continue;
      assertRule("EVENT-3 CALL-3", firstMatch, "a queue_status event equal to the returned message");
      const newerVersion = versions.find(
        ({ event }) => event.sequence > (matches.at(-1)?.event.sequence ?? 0),
      );
      assertRule(
        "ADMIT-2 CALL-3",
        !newerVersion || newerVersion.receivedAt > startedAt,
        "a version of the message that was current during the call, not a stale one",
      );
      const staleSnapshot = snapshots.find(
        (snapshotCall) =>
          snapshotCall.startedAt > endedAt &&
          snapshotCall.response &&
          snapshotCall.response.sequence < (firstMatch?.event.sequence ?? 0),
      );
      assertRule(
        "CALL-3",
        !staleSnapshot,
        `every later snapshot to include the call's effect, which the snapshot at #${staleSnapshot?.response?.sequence} does not`,
      );
    }
  }
}

import { isDeepStrictEqual } from "node:util";
import { type JsonValue, toJson } from "@bufbuild/protobuf";
import { type GetSessionResponse, GetSessionResponseSchema } from "@midturn/protocol";
import { CaseAssertionError } from "../../assertion-error.js";
import { truncateText } from "../../text/truncate.js";
import type { ScriptedSession } from "../host/session.js";
import { unknownEnumValue } from "../host/unknown-fields.js";

/** The state of one session, as a client displays it. */
export interface View {
  readonly state: GetSessionResponse;
  /** The ids of the client's own sends that it displays outside the queue and the transcript. */
  readonly outbox: readonly string[];
}

/** A JSON replacer that omits unknown enum values, parts and entries, which a client may preserve or discard. */
function omitUnknownValues(_: string, value: unknown) {
  if (value === unknownEnumValue) return undefined;
  return Array.isArray(value) ? value.filter((item) => !isDeepStrictEqual(item, {})) : value;
}

function toComparableJson(state: GetSessionResponse, includesQueue: boolean): JsonValue {
  const { session, queue, transcript } = state;
  const json = toJson(GetSessionResponseSchema, {
    ...state,
    ...(includesQueue ? { queue } : { queue: [], session: session && { ...session, waitingCount: 0 } }),
    transcript: transcript.filter(({ entry }) => entry.case),
    capabilities: undefined,
    cursor: "",
    nextPageToken: "",
  });
  return JSON.parse(JSON.stringify(json, omitUnknownValues));
}

interface Difference {
  readonly path: string;
  readonly expected: unknown;
  readonly actual: unknown;
}

function findFirstDifference(expected: unknown, actual: unknown, path: string): Difference | undefined {
  if (isDeepStrictEqual(expected, actual)) return undefined;
  if (!(expected instanceof Object && actual instanceof Object)) return { path, expected, actual };
  for (const key of Object.keys({ ...expected, ...actual })) {
    const childPath = Array.isArray(expected) ? `${path}[${key}]` : `${path}.${key}`;
    const difference = findFirstDifference(Reflect.get(expected, key), Reflect.get(actual, key), childPath);
    if (difference) return difference;
  }
  return undefined;
}

const formatValue = (value: unknown) => truncateText(JSON.stringify(value) ?? "absent", 500);

/** Whether `view` equals `state`, ignoring unknown data. */
export function matchesState(view: View | undefined, state: GetSessionResponse): boolean {
  return (
    view?.state.sequence === state.sequence &&
    isDeepStrictEqual(toComparableJson(view.state, true), toComparableJson(state, true))
  );
}

/** Returns an error if the view duplicates a message or differs from the fold at its own `sequence`. */
export function validateView(
  { state, outbox }: View,
  session: ScriptedSession,
): CaseAssertionError | undefined {
  const createError = (expected: string, actual: string) =>
    new CaseAssertionError(expected, actual, ["CLIENT-8"]);
  const deliveredIds = state.transcript.flatMap(({ entry }) =>
    entry.case === "message" ? entry.value.id : [],
  );
  const ids = [...deliveredIds, ...state.queue.map(({ id }) => id), ...outbox];
  const duplicateId = ids.find((id, index) => ids.indexOf(id) !== index);
  if (duplicateId)
    return createError(
      "Each message is shown once.",
      `The view at #${state.sequence} shows ${duplicateId} twice.`,
    );

  // A client may display a message from a response before its stream has caught up with that response.
  const includesQueue = state.sequence >= session.lastRespondedSequence;
  const differences = session.foldedStates
    .filter(({ sequence }) => sequence === state.sequence)
    .map((foldedState) =>
      findFirstDifference(
        toComparableJson(foldedState, includesQueue),
        toComparableJson(state, includesQueue),
        "view",
      ),
    );
  if (differences.includes(undefined)) return undefined;
  const lastDifference = differences.at(-1);
  if (!lastDifference)
    return createError(
      `A view of ${session.id} at one of its events.`,
      `The view is at #${state.sequence}, past the end of the log.`,
    );
  return createError(
    `At #${state.sequence} of ${session.id}, ${lastDifference.path} is ${formatValue(lastDifference.expected)}`,
    `The value is ${formatValue(lastDifference.actual)}`,
  );
}

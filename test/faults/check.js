import { isDeepStrictEqual } from "node:util";
import { isFinal, MessageState, ToolOutcome, TurnEndReason } from "@midturn/sdk-client";
import { featureChecks } from "./check-features.js";
import {
  findDuplicates,
  getBranches,
  getEventValues,
  getRequestNames,
  isInLog,
  isInRestoreWindow,
  locateRequests,
} from "./record-queries.js";

const blockedStates = [MessageState.HELD, MessageState.FAILED, MessageState.UNCONFIRMED];
const notRunOutcomes = [ToolOutcome.SKIPPED, ToolOutcome.DENIED];
const checks = [
  checkLoss,
  checkDuplicates,
  checkOrder,
  checkToolRuns,
  checkStaleWrites,
  checkCompletion,
  checkIdentity,
  checkView,
  ...featureChecks,
];

/**
 * Compares the responses to clients, the model's requests, the tool's runs and the final logs. Returns each
 * breach as `{ kind, text }`. A message's text is its id.
 */
export function findBreaches({ sessions, requests, toolRuns, refusals, stalls, failures }) {
  const requestsBySession = Map.groupBy(requests, ({ session }) => session);
  const runsByCallId = Map.groupBy(toolRuns, ({ callId }) => callId);
  const breaches = [
    ...stalls.map((text) => ["stuck", text]),
    ...[...refusals, ...failures].map((text) => ["failed", text]),
  ];
  for (const session of sessions) {
    const sessionRequests = requestsBySession.get(session.id) ?? [];
    const locations = locateRequests(session.events);
    // A host that has lost the turn may send the last request, but none of that response is stored.
    const storedRequests = sessionRequests
      .filter(({ name }) => locations.has(name))
      .map((request) => ({ ...request, ...locations.get(request.name) }));
    const conversation = storedRequests.at(-1)?.userTexts ?? [];
    const branches = getBranches(session.events);
    const removedIds = new Set(branches.flat()).difference(new Set(branches.at(-1)));
    const input = {
      ...session,
      requests: sessionRequests,
      storedRequests,
      conversation,
      branches,
      removedIds,
      runsByCallId,
    };
    for (const check of checks) {
      for (const [kind, text] of check(input)) breaches.push([kind, `${session.id}: ${text}`]);
    }
  }
  return breaches.map(([kind, text]) => ({ kind, text }));
}

function* checkLoss({ sends, receivedEvents, events, conversation, removedIds, restores }) {
  const messages = getFinalMessages(events);
  for (const { id, outcome, startTime, endTime } of sends) {
    const [isInRequest, state] = [conversation.includes(id), messages.get(id)?.state];
    const isAtRisk = isInRestoreWindow(restores, startTime, endTime);
    const isDelivered = (isInRequest || removedIds.has(id)) && state === MessageState.DELIVERED;
    if (outcome === "acknowledged" && !isDelivered && !(isAtRisk && state === undefined))
      yield ["lost", `${id} is ${MessageState[state]}, and the model ${isInRequest ? "has" : "lacks"} it`];
    if (
      (isInRequest || removedIds.has(id)) &&
      (outcome === "refused" || (outcome === "withdrawn" && !isAtRisk))
    )
      yield ["unwanted", `${id} was ${outcome}, and the model has it`];
  }
  const gapIndex = events.findIndex(({ sequence }, index) => sequence !== index + 1);
  if (gapIndex >= 0) yield ["lost", `the log lacks event ${gapIndex + 1}`];
  const isAfterBackup = ({ sequence, time }) =>
    restores.some(({ window, backupSequence }) => sequence > backupSequence && time <= window.endTime);
  const missing = receivedEvents.find((event) => !isInLog(events, event) && !isAfterBackup(event));
  if (missing) yield ["lost", `event ${missing.sequence} was received, and is not in the log`];
}

function* checkDuplicates({ requests, events }) {
  for (const { name, userTexts } of requests) {
    for (const text of findDuplicates(userTexts)) yield ["doubled", `request ${name} contains ${text} twice`];
  }
  for (const id of findDuplicates(getDeliveredIds(events))) yield ["doubled", `${id} was delivered twice`];
}

function* checkOrder({ sends, events, storedRequests, conversation, branches }) {
  const allowedPairs = getAllowedOvertakes(events);
  const isUrgent = ({ mode }) => !["queue", "if_idle", "collect", "context"].includes(mode);
  const delivered = sends.filter(({ id }) => conversation.includes(id));
  for (const [index, earlier] of delivered.entries()) {
    for (const later of delivered.slice(index + 1)) {
      const overtakes = conversation.indexOf(later.id) < conversation.indexOf(earlier.id);
      const isAllowed =
        (isUrgent(later) && !isUrgent(earlier)) ||
        (later.mode === "context" && earlier.mode !== "context") ||
        allowedPairs.has(`${later.id} ${earlier.id}`);
      if (overtakes && !isAllowed) yield ["order", `${later.id} overtook ${earlier.id}`];
    }
  }
  for (const { name, userTexts, branchIndex } of storedRequests) {
    if (userTexts.some((text, index) => text !== branches[branchIndex][index]))
      yield ["order", `request ${name} is not a prefix of the conversation`];
  }
  if (!isDeepStrictEqual(branches.at(-1), conversation))
    yield ["order", "the log's deliveries differ from the model's conversation"];
}

function* checkToolRuns({ requests, events, runsByCallId, restores }) {
  const results = Map.groupBy(getEventValues(events, "toolResult"), ({ callId }) => callId);
  const storedCallIds = new Set(getEventValues(events, "toolCall").map(({ id }) => id));
  for (const request of requests) {
    for (const callId of [`${request.name}-0`, `${request.name}-1`]) {
      const runs = runsByCallId.get(callId) ?? [];
      const outcomes = (results.get(callId) ?? []).map(({ outcome }) => outcome);
      if (outcomes.length > 1) yield ["stale", `${callId} has ${outcomes.length} results`];
      // The restored data has no record of a run that followed the backup.
      if (runs.some(({ time }) => isInRestoreWindow(restores, request.time, time))) continue;
      if (runs.length > 1) yield ["tool", `${callId} ran ${runs.length} times`];
      // The model would call the tool again, with no record that it ran.
      if (runs.length > 0 && !storedCallIds.has(callId))
        yield ["tool", `${callId} ran, and the log lacks the call`];
      if (runs.length > 0 ? notRunOutcomes.includes(outcomes[0]) : outcomes[0] === ToolOutcome.OK)
        yield ["tool", `${callId} ran ${runs.length} times, and is reported ${ToolOutcome[outcomes[0]]}`];
    }
  }
}

// A takeover ends the open step, so a fenced host's output could only be stored in a later step.
function* checkStaleWrites({ requests, events }) {
  const requestsByName = new Map(requests.map((request) => [request.name, request]));
  let step;
  for (const { event, sequence, time } of events) {
    if (event.case === "stepStarted") step = { time };
    if (event.case === "stepEnded") step = undefined;
    for (const name of getRequestNames(event)) {
      const request = requestsByName.get(name);
      if (step && request?.time >= step.time && (step.request ?? name) === name) step.request = name;
      else yield ["stale", `event ${sequence} is from ${name} of host ${request?.host}, in another step`];
    }
  }
}

function* checkCompletion({ sends, events }) {
  const turnEnds = getEventValues(events, "turnEnded");
  if (getEventValues(events, "turnStarted").length > turnEnds.length) yield ["stuck", "a turn never ended"];
  for (const message of getFinalMessages(events).values()) {
    if (!isFinal(message)) yield ["stuck", `${message.id} is still ${MessageState[message.state]}`];
  }
  for (const { id, outcome } of sends) if (!outcome) yield ["stuck", `${id} never got a response`];
  for (const { reason, failure } of turnEnds) {
    if (reason === TurnEndReason.LOST) yield ["failed", "a turn that could be resumed ended LOST"];
    if (failure && failure.code !== "host_crashed") yield ["failed", `a turn failed: ${failure.message}`];
  }
}

/** Every id must identify one event in all versions of a log, and a cursor must be valid only after its own event. */
function* checkIdentity({ events, receivedEvents, checkpoints }) {
  const eventsById = new Map();
  for (const event of [...events, ...receivedEvents, ...checkpoints.flatMap(({ events }) => events)]) {
    const requestId = event.event?.value.id;
    const id = { turnStarted: event.turnId, approvalRequested: requestId, inputRequested: requestId }[
      event.event?.case
    ];
    if (id && !isDeepStrictEqual(eventsById.getOrInsert(id, event), event))
      yield ["identity", `the id ${id} identifies two different events`];
  }
  for (const checkpoint of checkpoints) {
    const lastEvent = checkpoint.events.at(-1);
    const isRewound = getEventValues(events.slice(lastEvent?.sequence), "rewound").length > 0;
    const expected = !isRewound && (!lastEvent || isInLog(events, lastEvent)) ? undefined : "cursor_expired";
    if (checkpoint.refusal !== expected)
      yield ["identity", `the cursor ${checkpoint.cursor} got ${checkpoint.refusal ?? "no refusal"}`];
  }
}

// The view and the snapshot each have the newest pages of the transcript, so their common suffix is compared.
function* checkView({ view, stored }) {
  if (!view) return yield ["stuck", "the conversation never ended"];
  const entryCount = Math.max(1, Math.min(view.transcript.length, stored.transcript.length));
  const normalize = (snapshot) => ({ ...snapshot, transcript: snapshot.transcript.slice(-entryCount) });
  const [actual, expected] = [view, stored].map((snapshot) =>
    normalize(JSON.parse(JSON.stringify(snapshot))),
  );
  for (const field of ["sequence", "turn", "queue", "transcript"]) {
    if (!isDeepStrictEqual(actual[field], expected[field]))
      yield ["view", `the live view's ${field} differs from the store's`];
  }
}

/** Returns each pair "a b" such that message a was taken while message b was blocked. */
function getAllowedOvertakes(events) {
  const pairs = new Set();
  const states = new Map();
  for (const { message } of getEventValues(events, "queueStatus")) {
    states.set(message.id, message.state);
    if (message.state !== MessageState.PROCESSING) continue;
    for (const [id, state] of states) if (blockedStates.includes(state)) pairs.add(`${message.id} ${id}`);
  }
  return pairs;
}

function getFinalMessages(events) {
  return new Map(getEventValues(events, "queueStatus").map(({ message }) => [message.id, message]));
}

function getDeliveredIds(events) {
  const messages = getEventValues(events, "queueStatus").map(({ message }) => message);
  return messages.filter(({ state }) => state === MessageState.DELIVERED).map(({ id }) => id);
}

import { isDeepStrictEqual } from "node:util";
import { MessageState } from "@midturn/sdk-client";
import { findDuplicates, getEventValues, isInRestoreWindow } from "./record-queries.js";

/** The checks of rewinds, context messages, bursts, options and input requests. */
export const featureChecks = [checkRewinds, checkContext, checkBursts, checkOptions, checkInputs];

function* checkRewinds({ sends, events, conversation, removedIds, restores }) {
  const rewoundIds = getEventValues(events, "rewound").map(({ messageId }) => messageId);
  const rewinds = sends.filter(({ replaces, outcome }) => replaces && outcome !== "refused");
  for (const { id, replaces, startTime, endTime } of rewinds) {
    if (!rewoundIds.includes(replaces) && !isInRestoreWindow(restores, startTime, endTime))
      yield ["rewind", `${id} was acknowledged, and did not remove ${replaces}`];
  }
  for (const id of rewoundIds) {
    if (!rewinds.some(({ replaces }) => replaces === id)) yield ["rewind", `no send replaced ${id}`];
  }
  for (const id of findDuplicates(rewoundIds)) yield ["rewind", `${id} was replaced twice`];
  for (const id of conversation) {
    if (removedIds.has(id)) yield ["rewind", `${id} was removed, and the model has it`];
  }
}

function* checkContext({ sends, events, requests }) {
  const contextIds = new Set(sends.filter(({ mode }) => mode === "context").map(({ id }) => id));
  for (const { messageIds } of getEventValues(events, "turnStarted")) {
    if (messageIds.length === 0 || messageIds.some((id) => contextIds.has(id)))
      yield ["context", `a turn was opened by [${messageIds}]`];
  }
  for (const { name, userTexts, contextTexts } of requests) {
    const expectedTexts = userTexts.filter((id) => contextIds.has(id));
    if (!isDeepStrictEqual(contextTexts, expectedTexts))
      yield ["context", `request ${name} marks [${contextTexts}] as context, not [${expectedTexts}]`];
  }
}

function* checkBursts({ sends, events }) {
  const stateHistories = new Map();
  // A message that was taken or held before may have changed its group, which ends a burst.
  const wasOnlyQueued = ({ id }) => isDeepStrictEqual(stateHistories.get(id), [MessageState.QUEUED]);
  for (const { event } of events) {
    if (event.case === "queueStatus")
      stateHistories.getOrInsert(event.value.message.id, []).push(event.value.message.state);
    if (event.case !== "turnStarted") continue;
    const lastIndex = sends.findIndex(({ id }) => id === event.value.messageIds.at(-1));
    const [last, next] = [sends[lastIndex], sends[lastIndex + 1]];
    const isCollected = [last, next].every((send) => send?.mode === "collect" && wasOnlyQueued(send));
    if (isCollected && last.model === next.model)
      yield ["burst", `${last.id} opened a turn without ${next.id}`];
  }
}

function* checkOptions({ sends, events, storedRequests }) {
  let turnModel;
  for (const { event } of events) {
    if (event.case === "turnStarted") turnModel = event.value.options.model;
    if (event.case !== "queueStatus" || event.value.message.state !== MessageState.DELIVERED) continue;
    const send = sends.find(({ id }) => id === event.value.message.id);
    if (send && send.mode !== "context" && send.model !== turnModel)
      yield ["option", `${send.id} chose the model ${send.model}, and its turn has ${turnModel}`];
  }
  for (const { name, model, turn } of storedRequests) {
    if (model !== turn.options.model)
      yield ["option", `request ${name} used the model ${model}, and its turn has ${turn.options.model}`];
  }
}

function* checkInputs({ answers, events, requests, runsByCallId, restores }) {
  const resolutionsById = Map.groupBy(getEventValues(events, "inputResolved"), ({ inputId }) => inputId);
  for (const { id, call } of getEventValues(events, "inputRequested")) {
    const resolutions = resolutionsById.get(id) ?? [];
    if (resolutions.length !== 1) yield ["input", `${id} was resolved ${resolutions.length} times`];
    const storedJson = resolutions[0]?.json ?? "";
    if (storedJson && !answers.some(({ inputId, json }) => inputId === id && json === storedJson))
      yield ["input", `no client answered ${id} with ${storedJson}`];
    const request = requests.find(({ name }) => call.id.startsWith(`${name}-`));
    for (const { answer } of runsByCallId.get(call.id) ?? []) {
      if (answer && answer.json !== storedJson && !isInRestoreWindow(restores, request.time, answer.time))
        yield ["input", `${call.id} received an answer that differs from the stored one`];
    }
  }
  for (const { inputId, response, startTime, endTime } of answers) {
    const isStored = isDeepStrictEqual(response, resolutionsById.get(inputId)?.[0]);
    if (response && !isStored && !isInRestoreWindow(restores, startTime, endTime))
      yield ["input", `the response to an answer of ${inputId} differs from the stored answer`];
  }
}

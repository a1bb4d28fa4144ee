import { MessageState } from "@midturn/protocol";

/** Creates a message whose text starts with its id in brackets, so that a request can be searched for it. */
export const createMessage = (index, body) => ({ id: `m${index}`, text: `[m${index}] ${body}` });

/**
 * Checks that each message was delivered exactly once, whole and in order. Returns a description of each violation.
 *
 * @param messages - The results of `createMessage`, in the expected order of delivery.
 * @param transcript - All of the session's transcript entries.
 * @param requests - The recording proxy's records.
 */
export function findDeliveryViolations({ messages, transcript, requests }) {
  return [...checkTranscript(messages, transcript), ...checkRequests(messages, requests)];
}

function* checkTranscript(messages, transcript) {
  const stored = transcript.flatMap(({ entry }) => (entry.case === "message" ? [entry.value] : []));
  const storedById = Map.groupBy(stored, ({ id }) => id);
  for (const { id, text } of messages) {
    const copies = storedById.get(id) ?? [];
    if (copies.length !== 1) yield `${id} is in the transcript ${copies.length} times`;
    for (const { state, content } of copies) {
      if (state !== MessageState.DELIVERED) yield `${id} has the state ${MessageState[state]}`;
      if (content.map(({ part }) => part.value).join("") !== text)
        yield `${id} has different text in the transcript`;
    }
  }
  const index = stored.findIndex(({ id }, index) => id !== messages[index]?.id);
  if (index >= 0) yield `transcript message ${index} is ${stored[index].id}, expected ${messages[index]?.id}`;
}

function* checkRequests(messages, requests) {
  const indexById = new Map(messages.map(({ id }, index) => [id, index]));
  const answeredIds = new Set();
  for (const [requestIndex, request] of requests.entries()) {
    const userText = request.messages.flatMap(({ role, text }) => (role === "user" ? text : [])).join("\n");
    const ids = Array.from(userText.matchAll(/\[(m\d+)\]/g), ([, id]) => id);
    if (new Set(ids).size < ids.length) yield `request ${requestIndex} contains a message twice: ${ids}`;
    // A summary request delivers nothing, and its chunk can end inside a message.
    if (request.isSummary || request.status !== 200) continue;

    // Compaction removes only a prefix, so the rest must be consecutive.
    if (ids.some((id, offset) => indexById.get(id) !== indexById.get(ids[0]) + offset))
      yield `request ${requestIndex} omits or reorders messages: ${ids}`;
    for (const id of ids) {
      if (!userText.includes(messages[indexById.get(id)]?.text))
        yield `request ${requestIndex} has only a part of ${id}`;
      else if (request.responseText) answeredIds.add(id);
    }
  }
  for (const { id } of messages)
    if (!answeredIds.has(id)) yield `${id} is in no request that the server answered`;
}

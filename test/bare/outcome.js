/** Describes what happened to the steers, from the model's requests and the harness's own reports. */
export function describeOutcome(record) {
  const { steers, requests } = record;
  const outcomes = [...new Set(steers.map((steer) => describeSteer(steer, record)))];
  if (steers.length === 1) return outcomes[0];

  const combinedOutcome =
    outcomes.length === 1 ? `both: ${outcomes[0]}` : `first: ${outcomes[0]}; second: ${outcomes[1]}`;
  const [firstRequest, secondRequest] = steers.map((steer) =>
    requests.find((request) => containsText(request, steer)),
  );
  if (!firstRequest || !secondRequest) return combinedOutcome;
  const text = getRequestText(
    requests.findLast((request) => steers.every((steer) => containsText(request, steer))) ?? secondRequest,
  );
  if (!text.includes(steers[0])) return combinedOutcome;
  const order = text.indexOf(steers[0]) < text.indexOf(steers[1]) ? "in order" : "out of order";
  return `${combinedOutcome}; ${order}, ${firstRequest === secondRequest ? "in one request" : "in separate requests"}`;
}

function describeSteer(steer, record) {
  const { requests, steerStatuses } = record;
  const status = steerStatuses.get(steer);
  const request = requests.find((candidate) => containsText(candidate, steer));
  if (!request) return status ?? "dropped silently";
  const occurrenceCount = getRequestText(requests.at(-1)).split(steer).length - 1;
  const retention = occurrenceCount === 0 ? "later removed" : occurrenceCount > 1 && "duplicated";
  return [describeDelivery(steer, request, record), retention, status].filter(Boolean).join(", ");
}

function describeDelivery(steer, request, { barrier, findTurnIndex }) {
  if (containsText(request, barrier)) {
    const text = getRequestText(request);
    return text.indexOf(steer) > text.indexOf(barrier)
      ? "sent after the next prompt"
      : "sent with the next prompt, ahead of it";
  }
  const turnIndex = findTurnIndex(request);
  const turnDescription = turnIndex < 0 ? "no answer reported" : turnIndex === 0 ? "same turn" : "new turn";
  return `${describePlacement(steer, request)}, ${turnDescription}`;
}

function describePlacement(steer, { items }) {
  const { type, text } = items.find((item) => item.text?.includes(steer));
  if (type === "tool_result") return "inside the tool result";
  if (type !== "user_text") return `as ${type} text`;
  return text.trim() === steer ? "own message" : "wrapped in harness text";
}

const getRequestText = ({ items }) => items.map(({ text }) => text ?? "").join("\n");
const containsText = (request, text) => getRequestText(request).includes(text);

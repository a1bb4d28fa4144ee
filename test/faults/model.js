import { setTimeout } from "node:timers/promises";
import { createScriptedProvider } from "@midturn/conformance/provider";

const requestedSchema = { type: "object", properties: { text: { type: "string" } }, required: ["text"] };

/** Returns the texts of a request's user and context messages without their tags, and those tagged as context. */
function parseMessages({ userTexts }) {
  const text = userTexts.join("\n");
  const contextMatches = text.matchAll(/<context-message[^>]*>\s*(\S+)\s*<\/context-message>/g);
  return {
    userTexts: text.replaceAll(/<\/?context-message[^>]*>/g, " ").match(/\S+/g),
    contextTexts: Array.from(contextMatches, ([, contextText]) => contextText),
  };
}

/**
 * Starts a mock model that streams text and calls tools at random, and the mock tool. All output contains the name
 * of its request, such as `r12`, so that the checker can determine which host stored it.
 */
export async function startModel(random) {
  const provider = await createScriptedProvider();
  const route = provider.route(() => true);
  const requestRecords = new Map();
  const eventCounts = new Map();
  const toolRuns = [];
  const runsAwaitingAnswer = new Set();
  const getHostName = (request) => request.raw.headers.authorization.slice("Bearer ".length);
  provider.onEvent(({ request, run }) => {
    const host = getHostName(request ?? route.requests[Number.parseInt(run.call.id.slice(1), 10)]);
    eventCounts.set(host, (eventCounts.get(host) ?? 0) + 1);
  });

  route.respondWith(async (request) => {
    const name = `r${route.requests.lastIndexOf(request)}`;
    const [session] = parseMessages(request).userTexts[0].split("/");
    requestRecords.set(request, { name, host: getHostName(request), session, time: Date.now() });

    const requestRandom = random.fork(name);
    for (let deltaCount = requestRandom.drawInteger(1, 3); deltaCount > 0; deltaCount--) {
      await setTimeout(requestRandom.drawInteger(5, 80));
      request.text(`${name} `);
    }
    const callCount = requestRandom.pickItem([0, 0, 0, 1, 1, 2]);
    for (let index = 0; index < callCount; index++) request.toolCall({ id: `${name}-${index}` });
    request.finish();
  });
  route.runToolsWith(async (run) => {
    const runRecord = { callId: run.call.id, time: Date.now() };
    toolRuns.push(runRecord);
    const runRandom = random.fork(run.call.id);
    if (runRandom.drawBoolean(0.2)) {
      runsAwaitingAnswer.add(run);
      const { content } = await run.elicit({ message: run.call.id, requestedSchema });
      runsAwaitingAnswer.delete(run);
      runRecord.answer = { json: JSON.stringify(content) ?? "", time: Date.now() };
    }
    await setTimeout(runRandom.drawInteger(10, 200));
    run.release(`${run.call.id} done`);
  });

  return {
    provider,
    /** Returns the requests from `startIndex` on, as `{ name, host, session, time }`. */
    listRequests: (startIndex = 0) =>
      route.requests.slice(startIndex).flatMap((request) => requestRecords.get(request) ?? []),
    /** Counts the starts, acceptances and ends of a host's requests and tool runs. */
    countEvents: (host) => eventCounts.get(host) ?? 0,
    countRequests: () => route.requests.length,
    /** Returns the ids of the sessions for which a host has an open request. */
    listOpenSessions: (host) =>
      route.requests
        .filter((request) => request.isOpen && requestRecords.get(request)?.host === host)
        .map((request) => requestRecords.get(request).session),
    /** Whether a host has an open request or a running tool. */
    hasActiveRequestOrTool: (host) =>
      route.requests.some(
        (request) =>
          requestRecords.get(request)?.host === host &&
          (request.isOpen ||
            request.toolCalls.some(({ runs }) =>
              runs.some((run) => !run.outcome && !run.isCancelled && !runsAwaitingAnswer.has(run)),
            )),
      ),
    getRecordedActivity() {
      if (route.errors.length > 0) throw route.errors[0];
      return {
        requests: [...requestRecords].map(([request, fields]) => ({
          ...fields,
          ...parseMessages(request),
          model: request.json.model,
        })),
        toolRuns,
        refusals: route.refusals.map(({ message }) => message),
      };
    },
  };
}

import { ConnectError, createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { AgentService, MessageState, RefusalDetailSchema, SessionService } from "@midturn/protocol";
import { onTestFinished } from "vitest";
import { createHost, createMemoryStore, listen } from "../index.js";
import { createMockHarness } from "./mock-harness.js";

/** Tokens are `sender` or `sender@tenant`. */
function parseTestToken(headers) {
  const [sender, tenant] = headers.get("authorization")?.slice("Bearer ".length).split("@") ?? [];
  const isOwner = sender === "owner";
  return sender ? { sender, tenant, mayUpdateAgents: isOwner, mayImportSenders: isOwner } : undefined;
}

/** Starts a real host on a loopback port, creates session "s", and returns the owner's client. */
export async function startHost({
  harness = createMockHarness(),
  agent = {},
  store = createMemoryStore(),
  ...options
} = {}) {
  const logs = [];
  const log = (fields, message) => logs.push({ ...fields, message });
  const agents = { main: { harness, ...agent } };
  const logger = { warn: log, error: log };
  const server = await listen(
    await createHost({ agents, store, authenticate: parseTestToken, logger, drainDeadlineMs: 0, ...options }),
    { port: 0 },
  );
  onTestFinished(() => server.close());

  const as = (token, createTransport) =>
    createTestClient(server.url + (options.pathPrefix ?? ""), token, createTransport);
  const owner = as("owner");
  await owner.rpc.createSession({ sessionId: "s" });
  return { ...owner, ...server, harness, store, logs, as };
}

function createTestClient(
  baseUrl,
  token,
  createTransport = (options) => createConnectTransport({ ...options, httpVersion: "1.1" }),
) {
  const addAuthorization = (next) => (request) => {
    if (token) request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const transport = createTransport({ baseUrl, interceptors: [addAuthorization] });
  const rpc = createClient(SessionService, transport);
  const sessionId = "s";

  async function waitForMatchingEvent(predicate) {
    const abortController = new AbortController();
    try {
      for await (const { events } of rpc.streamSessions(
        { sessions: [{ sessionId }] },
        { signal: abortController.signal },
      )) {
        const matchingEvent = events.find(({ event }) => predicate(event));
        if (matchingEvent) return matchingEvent.event.value;
      }
      throw new Error("The stream ended before a matching event.");
    } finally {
      abortController.abort();
    }
  }

  return {
    rpc,
    agents: createClient(AgentService, transport),
    /** Sends a message whose text is its id, unless `fields` has `content`. */
    send: async (messageId, fields = {}) =>
      (await rpc.sendMessage({ sessionId, messageId, content: [createTextPart(messageId)], ...fields }))
        .message,
    getMessage: async (messageId) => (await rpc.getMessage({ sessionId, messageId })).message,
    getSnapshot: (fields = {}) => rpc.getSession({ sessionId, ...fields }),
    /** Returns the queue as "id STATE" strings. */
    describeQueue: async () =>
      (await rpc.getSession({ sessionId })).queue.map(({ id, state }) => `${id} ${MessageState[state]}`),
    /** Returns the value of the first matching event, past or future. */
    waitForMatchingEvent,
    /** Returns the nth event of a kind, past or future. */
    waitForEvent(kind, occurrence = 1) {
      let count = 0;
      return waitForMatchingEvent((event) => event.case === kind && ++count === occurrence);
    },
  };
}

export const createTextPart = (value) => ({ part: { case: "text", value } });
export const createFilePart = (value) => ({ part: { case: "file", value } });

/** Returns the refusal of a call, and fails if the call succeeds. */
export async function getRefusal(call) {
  const error = await call.then(
    () => Promise.reject(new Error("The call was not refused.")),
    (cause) => ConnectError.from(cause),
  );
  return { ...error.findDetails(RefusalDetailSchema)[0], code: error.code, errorMessage: error.rawMessage };
}

/** Collects the items of a stream until it ends. */
export async function collectStream(stream) {
  const items = [];
  for await (const item of stream) items.push(item);
  return items;
}

// Faults injected into sdk-client through a Connect interceptor, a session wrapper or the adapter's output.
import { randomUUID } from "node:crypto";
import { Code, ConnectError } from "@connectrpc/connect";
import { MessageState, RefusalDetailSchema } from "@midturn/protocol";

const interceptMethod = (name, interceptor) => (next) => (request) =>
  request.method.name === name ? interceptor(request, next) : next(request);

const rewriteRequest = (name, change) =>
  interceptMethod(name, (request, next) =>
    next({ ...request, message: { ...request.message, ...change(request.message) } }),
  );

/** Passes a `StreamSessions` call's frames through a generator. */
const transformFrames = (transform) =>
  interceptMethod("StreamSessions", async (request, next) => {
    const response = await next(request);
    return { ...response, message: transform(response.message) };
  });

const mapFrames = (change) =>
  transformFrames(async function* (frames) {
    for await (const frame of frames) yield* [(await change(frame)) ?? []].flat();
  });

const mapEvents = (change) => mapFrames((frame) => ({ ...frame, events: frame.events.map(change) }));

const rewriteCursors = (change) =>
  interceptMethod("StreamSessions", async (request, next) => {
    async function* generateRequests() {
      for await (const streamRequest of request.message)
        yield { ...streamRequest, sessions: change(streamRequest.sessions) };
    }
    return next({ ...request, message: generateRequests() });
  });

const interceptError = (name, handle) =>
  interceptMethod(name, (request, next) => next(request).catch((error) => handle(error, request, next)));

const wrapSend = (change) => (session) => ({
  ...session,
  send: (...args) => change(session.send(...args), session, args[0]),
});

/** Calls `action` once for each queued message that satisfies `predicate`. */
const watchQueuedMessages = (predicate, action) => (session) => {
  session.view.subscribe(({ queue }) => {
    for (const message of queue.filter((message) => predicate(message) && !cache.has(message.id))) {
      cache.set(message.id, true);
      action(message, session);
    }
  });
  return session;
};

const createFatalError = () => new ConnectError("broken", Code.InvalidArgument);
const waitForever = () => new Promise(() => {});
const cacheFirstValue = (key, value) => cache.getOrInsert(key, value);
const cache = new Map();
let count = 0;
let callQueue = Promise.resolve();

/**
 * The faults by description. `expectedFailure` has the id of the case that must fail, the requirement that the failure
 * must cite, and a pattern for its text. A fault with `timesOut` is detected only by a timeout.
 */
export const faults = {
  "derives message ids from the text": {
    expectedFailure: ["ids/same-text-twice", "CLIENT-1", /unique message_id/],
    wrapSession: (session) => ({
      ...session,
      send: (text, options) => session.send(text, { ...options, id: text }),
    }),
  },
  "generates message ids from a counter": {
    expectedFailure: ["ids/after-restart", "CLIENT-1", /\["m1","m1"\]/],
    wrapSession: (session) => ({
      ...session,
      send: (text, options) => session.send(text, { ...options, id: `m${++count}` }),
    }),
  },
  "derives request_id from the action": {
    expectedFailure: ["ids/queue-changes", "CLIENT-1", /unique request_id/],
    interceptor: rewriteRequest("UpdateQueue", ({ action }) => ({ requestId: `action-${action}` })),
  },
  "retries with a new id": {
    expectedFailure: ["retry/lost-reply", "CLIENT-2", /The client sent/],
    interceptor: rewriteRequest("SendMessage", () => ({ messageId: randomUUID() })),
  },
  "retries an edit with a new request_id": {
    expectedFailure: ["retry/edit", "CLIENT-2", /The client sent/],
    interceptor: rewriteRequest("UpdateMessage", () => ({ requestId: randomUUID() })),
  },
  "treats unavailable as a refusal": {
    expectedFailure: ["retry/unavailable", "CLIENT-2", /"refused".* instead/],
    interceptor: interceptError("SendMessage", () => Promise.reject(createFatalError())),
  },
  "reports a refusal after its retries are exhausted": {
    expectedFailure: ["retry/giving-up", "CLIENT-2", /reported as unknown.*"refused"/s],
    transformOutput: (line) => (line.error ? { ...line, error: { kind: "refused" } } : line),
  },
  "sends in parallel": {
    expectedFailure: ["order/one-at-a-time", "CLIENT-3", /next send waits|next message to arrive/],
    wrapSession: (session, createVariantClient) => ({
      ...session,
      send: (...args) =>
        createVariantClient()
          .session(session.id)
          .send(...args),
    }),
  },
  "retries a rate_limited send after the next send": {
    expectedFailure: ["order/after-rate-limited", "CLIENT-3", /The client called sendMessage.*first/s],
    interceptor: interceptError("SendMessage", (error) =>
      Promise.reject(new ConnectError(error.rawMessage, Code.InvalidArgument)),
    ),
    wrapSession: wrapSend((message, session, text) => ({
      ...message,
      acknowledged: () =>
        message.acknowledged().catch(() => session.send(text, { id: message.id }).acknowledged()),
    })),
  },
  "queues a stop behind pending sends": {
    expectedFailure: ["order/stop-does-not-wait", "CLIENT-3", /while a send is still pending/],
    timesOut: true,
    interceptor: (next) => (request) => {
      if (!["SendMessage", "StopTurn"].includes(request.method.name)) return next(request);
      callQueue = callQueue.then(() => next(request));
      return callQueue;
    },
  },
  "retries after queue_full": {
    expectedFailure: ["refusal/send", "CLIENT-4", /The client called sendMessage/],
    interceptor: interceptError("SendMessage", (_, request, next) => next(request)),
  },
  "drops a refusal's reason": {
    expectedFailure: ["refusal/withdraw-too-late", "CLIENT-4", /refused with too_late/],
    interceptor: interceptError("WithdrawMessage", (error) =>
      Promise.reject(new ConnectError("no", error.code)),
    ),
  },
  "applies an edit to the newer revision": {
    expectedFailure: ["refusal/revision-conflict", "CLIENT-4", /"revision":2/],
    interceptor: interceptError("UpdateMessage", (error, request, next) => {
      const { revision } = error.findDetails(RefusalDetailSchema)[0].message;
      return next({ ...request, message: { ...request.message, revision } });
    }),
  },
  "resends a steer that fell back": {
    expectedFailure: ["resend/fallback-later", "CLIENT-5", /The client called sendMessage/],
    wrapSession: watchQueuedMessages(
      ({ fallbackReason }) => fallbackReason,
      (_, session) => session.send("again"),
    ),
  },
  "resends an unconfirmed message": {
    expectedFailure: ["resend/held-failed-unconfirmed", "CLIENT-5", /The client called sendMessage/],
    wrapSession: watchQueuedMessages(
      ({ state }) => state === MessageState.UNCONFIRMED,
      (_, session) => session.send("again"),
    ),
  },
  "releases held messages automatically": {
    expectedFailure: ["resend/found-in-a-snapshot", "CLIENT-5", /The client called updateQueue/],
    wrapSession: watchQueuedMessages(
      ({ state }) => state === MessageState.HELD,
      (_, session) => session.updateQueue("release"),
    ),
  },
  "treats an acknowledgement as a receipt": {
    expectedFailure: ["delivery/not-before-the-receipt", "CLIENT-6", /stays pending until/],
    wrapSession: wrapSend((message) => ({ ...message, delivered: message.acknowledged })),
  },
  "reports a steer's target turn instead of the delivering turn": {
    expectedFailure: ["delivery/through-a-fallback", "CLIENT-6", /turn-2.*turn-1/s],
    wrapSession: wrapSend((message) => ({
      ...message,
      delivered: () => message.delivered().then(() => message.acknowledged()),
    })),
  },
  "stops the host's current turn instead of the displayed turn": {
    expectedFailure: ["stop/while-the-view-lags", "CLIENT-7", /The client sent.*turn-2/],
    wrapSession: (session) => ({
      ...session,
      stop: async () => session.stop({ turnId: (await session.get()).turn.id }),
    }),
  },
  "retries a stop with the next turn's id": {
    expectedFailure: ["stop/retry-after-the-next-turn-began", "CLIENT-7", /The client sent.*turn-2/],
    transformOutput: (line) => cache.set("turn", line.view?.turn?.id ?? cache.get("turn")) && line,
    interceptor: rewriteRequest("StopTurn", () => ({ turnId: cache.get("turn") })),
  },
  "keeps an abandoned step": {
    expectedFailure: ["view/abandoned-step", "CLIENT-8", /view.transcript\[1\] is absent/],
    interceptor: mapEvents((event) => {
      if (event.event.case === "stepEnded") event.event.value.outcome = 1;
      return event;
    }),
  },
  "appends a late receipt at the end of the transcript": {
    expectedFailure: ["view/late-receipt", "CLIENT-8", /view.transcript\[2\]/],
    transformOutput: (line) =>
      (line.view?.transcript?.sort((a, b) => a.sequence - b.sequence) ?? true) && line,
  },
  "shows a send twice": {
    expectedFailure: ["view/reply-before-its-event", "CLIENT-8", /twice/],
    transformOutput: (line) => ({
      ...line,
      outbox: line.outbox?.length ? cacheFirstValue("outbox", line.outbox) : cache.get("outbox"),
    }),
  },
  "lets a reply replace newer state": {
    expectedFailure: ["view/stale-reply-to-an-edit", "CLIENT-8", /view.queue\[0\].state/],
    transformOutput(line) {
      if (line.id > 2) cache.set("replied", true);
      if (cache.has("replied") && line.view) line.view.queue[0].state = "MESSAGE_STATE_QUEUED";
      return line;
    },
  },
  "applies duplicate events": {
    expectedFailure: ["view/repeated-events", "CLIENT-8", /past the end of the log|One\. Two\. One\./],
    interceptor: mapEvents((event) => ({
      ...event,
      sequence: cacheFirstValue("first", event.sequence) + count++,
    })),
  },
  "resumes from its snapshot's cursor": {
    expectedFailure: ["reconnect/after-each-event", "CLIENT-9", /The client sent cursor/],
    interceptor: mapFrames((frame) => ({ ...frame, cursor: "" })),
  },
  "trims its cursors": {
    expectedFailure: ["reconnect/after-unavailable", "CLIENT-9", /never issued/],
    interceptor: rewriteCursors((sessionCursors) =>
      sessionCursors.map((sessionCursor) => ({ ...sessionCursor, cursor: sessionCursor.cursor.trim() })),
    ),
  },
  "has one cursor for all sessions": {
    expectedFailure: ["reconnect/each-session-from-its-cursor", "CLIENT-9", /requested s2 from cursor " s1/],
    interceptor: rewriteCursors((sessionCursors) =>
      sessionCursors.map((sessionCursor) => ({ ...sessionCursor, cursor: sessionCursors[0].cursor })),
    ),
  },
  "does not reconnect after a stream ends": {
    expectedFailure: ["reconnect/after-an-early-end", "CLIENT-9", /reconnects from.*no new stream/s],
    timesOut: true,
    interceptor: transformFrames(async function* (items) {
      yield* items;
      await waitForever();
    }),
  },
  "has no idle timeout": {
    expectedFailure: ["silence/mid-stream", "CLIENT-10", /replaces a stalled stream/],
    timesOut: true,
    interceptor: interceptMethod("GetSession", async (request, next) => {
      const response = await next(request);
      response.message.capabilities.heartbeatIntervalMs = 1e9;
      return response;
    }),
  },
  "does not reset its idle timeout on heartbeats": {
    expectedFailure: ["silence/heartbeats-are-healthy", "CLIENT-10", /The client disconnected/],
    interceptor: mapFrames((frame) => (frame.events.length > 0 ? frame : undefined)),
  },
  "does not recover from cursor_expired": {
    expectedFailure: ["expired/at-a-reconnect", "CLIENT-11", /becomes the fold.*the view differed/s],
    timesOut: true,
    interceptor: mapFrames((frame) => ({
      ...frame,
      error: frame.error && { ...frame.error, reason: "other" },
    })),
  },
  "merges a new snapshot into the old": {
    expectedFailure: ["expired/into-a-shorter-log", "CLIENT-8", /forgotten/],
    transformOutput: (line) =>
      line.view ? { view: { ...line.view, queue: cacheFirstValue("queue", line.view.queue) } } : line,
  },
  "fails every session after one session's error": {
    expectedFailure: ["shared/one-session-deleted", "CLIENT-12", /s1/],
    timesOut: true,
    interceptor: mapFrames((frame) => (frame.error ? [frame, { ...frame, sessionId: "s1" }] : frame)),
  },
  "keeps requesting a deleted session": {
    expectedFailure: ["shared/one-session-deleted", "CLIENT-12", /A later stream requested it/],
    interceptor: rewriteCursors((sessionCursors) =>
      sessionCursors.some(({ sessionId }) => sessionId === "s2")
        ? sessionCursors
        : [...sessionCursors, { ...sessionCursors[0], sessionId: "s2", cursor: "" }],
    ),
  },
  "fails on an unknown event": {
    expectedFailure: ["unknown/events", "CLIENT-13", /becomes the fold.*the view differed/s],
    timesOut: true,
    interceptor: mapFrames((frame) =>
      frame.events.every(({ event }) => event.case) ? frame : Promise.reject(createFatalError()),
    ),
  },
  "does not advance its cursor past an unknown event": {
    expectedFailure: ["unknown/events", "CLIENT-13", /The client sent cursor/],
    interceptor: mapFrames((frame) => (frame.events.at(-1)?.event.case ? frame : { ...frame, cursor: "" })),
  },
  "parses JSON strictly": {
    expectedFailure: ["unknown/in-a-reply", "CLIENT-13", /send succeeds.*"error"/s],
    transport: { useBinaryFormat: false, jsonOptions: { ignoreUnknownFields: false } },
  },
  "answers an input request with the text of a send": {
    expectedFailure: ["input/send-is-not-an-answer", "CLIENT-17", /The client called answerInput/],
    wrapSession: (session) => ({
      ...session,
      send(text) {
        const answer = session.get().then(({ turn }) => session.answerInput(turn.inputRequests[0].id, text));
        return { id: "answer", acknowledged: () => answer };
      },
    }),
  },
  "retries a rewind as an ordinary send": {
    expectedFailure: ["rewind/lost-reply", "CLIENT-18", /retries sendMessage.*The client sent/s],
    interceptor: rewriteRequest("SendMessage", () => count++ > 0 && { replacesMessageId: "" }),
  },
  "keeps the entries that a rewind removed": {
    expectedFailure: ["rewind/by-another-client", "CLIENT-8", /view.transcript/],
    transformOutput(line) {
      if (line.view) line.view.transcript = cacheFirstValue("transcript", line.view.transcript);
      return line;
    },
  },
  "splits text at a source": {
    expectedFailure: ["view/output-parts", "CLIENT-8", /view.turn.step.parts\[0\]/],
    transformOutput(line) {
      const parts = line.view?.turn?.step?.parts;
      if (parts?.[0].text.includes("After")) {
        const [before, after] = parts[0].text.split(/(?=After)/);
        line.view.turn.step.parts = [{ text: before }, ...parts.slice(1), { text: after }];
      }
      return line;
    },
  },
  "retries without backoff": {
    expectedFailure: ["advice/back-off-between-retries", "CLIENT-14", /delay between attempts increases/],
    options: { retry: { maxDelayMs: 0 } },
  },
  "opens a stream for each session": {
    expectedFailure: ["advice/one-stream", "CLIENT-15", /7 streams were open/],
    timesOut: true,
    wrapSession: (session, createVariantClient) => createVariantClient().session(session.id),
  },
  "requires no features": {
    expectedFailure: ["advice/required-features", "CLIENT-16", /required_features includes "approvals"/],
    interceptor: rewriteRequest("CreateSession", () => ({ requiredFeatures: [] })),
  },
};

/** Conforming client configurations. */
export const variants = {
  "connect-json": { transport: { useBinaryFormat: false } },
  "grpc-web": { protocol: "grpc-web" },
  grpc: { protocol: "grpc" },
  "stream-turn": {
    wrapSession: wrapSend((message, session) => ({
      ...message,
      async delivered() {
        for await (const { events } of session.streamTurn({ messageId: message.id })) {
          const deliveredMessage = events
            .map(({ event }) => event.value.message)
            .find((candidate) => candidate?.id === message.id && candidate.state === MessageState.DELIVERED);
          if (deliveredMessage) return deliveredMessage;
        }
        return waitForever();
      },
    })),
  },
  "line-separators": { transformOutput: (line) => ({ ...line, comment: "a\u2028b\u2029c" }) },
  "send-only": {
    transformOutput: (line) =>
      line.ready ? { ready: { ...line.ready, commands: ["send", "disconnect"] } } : line,
  },
  "one-client-each": {
    transformOutput: (line) => (line.ready ? { ready: { ...line.ready, commands: ["send"] } } : line),
  },
};

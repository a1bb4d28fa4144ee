import { createClient } from "@midturn/sdk-client";
import { describe, expect, test } from "vitest";
import { createFixture, getIds, recordSnapshots } from "../packages/sdk-client/src/testing/fixture.js";

const fetchQueueIds = async (session) => getIds((await session.get()).queue);
const sendQueued = (session, id) => session.send(id, { id, mode: "queue" });

describe("rate limits", () => {
  /** Occupies the sender's only turn in session `s`, so that the host rate limits sends to an idle session. */
  async function createRateLimitedFixture(retry) {
    const fixture = await createFixture({ limits: { maxTurnsPerSender: 1 }, client: { retry } });
    const run = await fixture.startHeldTurn();
    const session = await fixture.client.createSession();
    async function liftRateLimit() {
      run.finish();
      await fixture.other.message("work").answer();
    }
    return { ...fixture, session, liftRateLimit };
  }

  test("a rate_limited send is retried before later sends", async () => {
    const { session, network, liftRateLimit } = await createRateLimitedFixture();
    network.once("SendMessage", (forward) => forward().finally(liftRateLimit));
    const messages = ["a", "b"].map((id) => sendQueued(session, id));
    await Promise.all(messages.map((message) => message.acknowledged()));
    expect(network.getCalls("SendMessage").map(({ request }) => request.messageId)).toEqual(["a", "a", "b"]);
    expect(await fetchQueueIds(session)).toEqual(["a", "b"]);
  });

  test("a send that is still rate limited after giveUpAfterMs keeps its position", async () => {
    const { session, liftRateLimit } = await createRateLimitedFixture({ giveUpAfterMs: 0 });
    for (const message of ["a", "b"].map((id) => sendQueued(session, id)))
      await expect(message.acknowledged()).rejects.toMatchObject({ kind: "unknown", reason: "rate_limited" });
    await liftRateLimit();
    await sendQueued(session, "c").acknowledged();
    expect(await fetchQueueIds(session)).toEqual(["a", "b", "c"]);
  });

  test("no retry starts before Retry-After", async () => {
    const { session, network } = await createFixture({ client: { retry: { giveUpAfterMs: 200 } } });
    network.once(
      "UpdateSession",
      async () => new Response("", { status: 429, headers: { "retry-after": "60" } }),
    );
    await expect(session.update({})).rejects.toMatchObject({ kind: "refused", reason: "rate_limited" });
    expect(network.getCalls("UpdateSession")).toHaveLength(1);
  });
});

describe("token failures", () => {
  const cause = new Error("The sign-in service is down");
  const tokenError = {
    kind: "refused",
    reason: "token_unavailable",
    message: `token() failed: ${cause.message}`,
    cause,
  };
  function throwCause() {
    throw cause;
  }

  test.for([
    ["throws", throwCause, tokenError],
    ["rejects", () => Promise.reject(cause), tokenError],
    ["returns a control character", () => "a\u0001b", { reason: "invalid_request", message: /index 1/ }],
    ["returns an emoji", () => "a😀", { reason: "invalid_request", message: /index 1/ }],
    ["returns an object", () => ({ token: "a" }), { message: "The token must be a string, not object." }],
  ])("every promise rejects with the cause if token() %s", async ([, token, expected]) => {
    const { server, startHeldTurn } = await createFixture();
    await startHeldTurn();
    const client = createClient({ url: server.url, token });
    const session = client.session("s");
    const [sentMessage, storedMessage] = [session.send("hi"), session.message("work")];
    const promises = [
      client.listAgents(),
      client.watchSessions().next(),
      session.stop(),
      ...[sentMessage, storedMessage].flatMap((message) => [
        message.acknowledged(),
        message.delivered(),
        message.answer(),
        message.text().next(),
        message.events().next(),
      ]),
    ];
    const { message, ...fields } = expected;
    for (const { reason } of await Promise.allSettled(promises)) {
      expect(reason).toMatchObject(fields);
      expect(reason.message).toMatch(message);
    }
  });

  test("a token() that never settles is named as the cause", async () => {
    const { server } = await createFixture();
    const client = createClient({
      url: server.url,
      token: () => new Promise(() => {}),
      retry: { attemptTimeoutMs: 1 },
    });
    await expect(client.listAgents()).rejects.toThrow(
      "token() failed: no result within attemptTimeoutMs (1)",
    );
  });

  test.for([
    ["throws", throwCause],
    ["is expired", () => "expired"],
  ])("a queued send does not overtake one whose token %s", async ([, getInvalidToken]) => {
    const tokenFaults = [];
    const { session, startHeldTurn } = await createFixture({
      client: { token: () => tokenFaults.pop()?.() ?? "secret" },
    });
    await startHeldTurn();
    tokenFaults.push(getInvalidToken);
    const messages = ["a", "b"].map((id) => sendQueued(session, id));
    for (const message of messages)
      await expect(message.acknowledged()).rejects.toMatchObject({ kind: "refused" });
    for (const message of messages) message.retry();
    await messages[1].acknowledged();
    expect(await fetchQueueIds(session)).toEqual(["a", "b"]);
  });

  test("answer() rejects when token() fails on a reconnect, and the view recovers by itself", async () => {
    let getToken = () => "secret";
    const { session, network, startHeldTurn } = await createFixture({ client: { token: () => getToken() } });
    const run = await startHeldTurn();
    const view = recordSnapshots(session.view);
    await view.waitUntilLive();
    const answer = session.message("work").answer();
    getToken = throwCause;
    network.getOpenCalls("StreamSessions")[0].disconnect();
    await expect(answer).rejects.toMatchObject(tokenError);
    const snapshot = await view.waitForSnapshot(({ error }) => error?.reason === "token_unavailable");
    expect(snapshot).toMatchObject({ connection: "reconnecting", error: tokenError });

    getToken = () => "secret";
    await view.waitUntilLive();
    await run.emitText("Done");
    run.finish();
    expect(await session.message("work").answer()).toBe("Done");
  });
});

describe("strings that cannot be encoded", () => {
  test.for([
    [
      "messageId has a lone surrogate at index 1",
      (client) => client.session("s").send("hi", { id: "a\ud800" }),
    ],
    ["sessionId has a lone surrogate at index 0", (client) => client.session("\udc00").send("hi")],
    [
      "content[1].text has a lone surrogate at index 2",
      (client) => client.session("s").send(["😀", "😀\ud83d"]),
    ],
    [
      "A key of metadata has a lone",
      (client) => client.session("s").send("hi", { metadata: { "\ud800": "" } }),
    ],
    ["messageId has a lone surrogate at index 0", (client) => client.session("s").message("\ud800")],
    ["messageId must be a string, not number", (client) => client.session("s").send("hi", { id: 7 })],
  ])("answer() rejects with: %s", async ([expected, createMessage]) => {
    const { client, session, network } = await createFixture();
    const error = await createMessage(client)
      .answer()
      .catch((error) => error);
    expect(error).toMatchObject({
      kind: "refused",
      reason: "invalid_request",
      message: expect.stringContaining(expected),
    });
    expect(network.getCalls("SendMessage")).toEqual([]);
    await session.send("later").acknowledged();
  });

  test("ids that start with a byte order mark are preserved", async () => {
    const { client, waitForRun } = await createFixture();
    const session = await client.createSession({ id: "\uFEFFsession" });
    const answer = session.send("hi", { id: "\uFEFFmessage" }).answer();
    await (await waitForRun()).completeTurn("hello");
    expect(await answer).toBe("hello");
  });
});

test("a network failure names its cause", async () => {
  const { server } = await createFixture();
  await server.close();
  const client = createClient({ url: server.url, retry: { giveUpAfterMs: 0 } });
  await expect(client.listAgents()).rejects.toThrow(/ECONNREFUSED|ECONNRESET|other side closed/);
});

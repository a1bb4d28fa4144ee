import { once } from "node:events";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { createClient as createRpc } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { SessionService } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { createHost, createMemoryStore } from "@midturn/sdk-server";
import express from "express";
import { describe, expect, it, onTestFinished } from "vitest";
import { issueToken } from "../examples/express/tokens.js";
import { createMockHarness } from "../packages/sdk-server/src/testing/mock-harness.js";
import { collectStream } from "../packages/sdk-server/src/testing/test-host.js";
import { openStream } from "./testing/open-stream.js";
import { startScript } from "./testing/script.js";
import { createTemporaryDirectory } from "./testing/serve.js";

const createSessionPath = "/midturn.v1.SessionService/CreateSession";
const jsonHeaders = { "content-type": "application/json" };

async function createTestHost(options = {}) {
  const logs = [];
  const host = await createHost({
    agents: { main: { harness: createMockHarness() } },
    store: createMemoryStore(),
    authenticate: () => ({ sender: "owner" }),
    logger: { warn() {}, error: ({ error }) => logs.push(error) },
    drainDeadlineMs: 0,
    ...options,
  });
  onTestFinished(() => host.close());
  return { ...host, logs };
}

async function startApp(app) {
  const server = app.listen(0, "127.0.0.1");
  onTestFinished(() => server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

describe("in Express", () => {
  it("the example authenticates its own users, isolates teams, and serves its other routes", async () => {
    const env = { APP_SECRET: "secret", DATABASE_FILE: join(createTemporaryDirectory(), "agents.db") };
    const app = await startScript("examples/express/server.js", { env });
    const createUserToken = (user, team) => issueToken("secret", { user, team });
    const createUserClient = (token) => createClient({ url: `${app.url}/agents`, token });

    const session = await createUserClient(createUserToken("one", "red")).createSession({
      id: "s",
      metadata: { shared: "yes" },
    });
    const longText = "x".repeat(200_000);
    expect((await collectStream(session.send(longText).text())).join("")).toBe(`You said: ${longText}`);
    const { transcript } = await createUserClient(createUserToken("two", "red")).session("s").get();
    expect(transcript[0].entry.value.sender).toBe("one");

    await expect(createUserClient(createUserToken("one", "blue")).session("s").get()).rejects.toMatchObject({
      reason: "session_not_found",
    });
    const forgedToken = issueToken("guess", { user: "one", team: "red" });
    await expect(createUserClient(forgedToken).listSessions()).rejects.toMatchObject({
      reason: "unauthenticated",
    });
    const profileResponse = await fetch(`${app.url}/me`, {
      headers: { authorization: `Bearer ${createUserToken("one", "red")}` },
    });
    expect(await profileResponse.json()).toMatchObject({ user: "one" });
    expect((await fetch(`${app.url}/agents/readyz`)).status).toBe(200);
    expect(await app.kill("SIGTERM")).toBe(0);
  });

  it.each([
    ["json", express.json()],
    ["raw", express.raw({ type: "*/*" })],
    ["text", express.text({ type: "application/json" })],
  ])("works behind the %s body parser, with the same validation", async (_, parser) => {
    const url = await startApp(
      express()
        .use(parser)
        .use("/agents", (await createTestHost()).handler),
    );
    const postCreateSession = (body, headers) =>
      fetch(`${url}/agents${createSessionPath}`, {
        method: "POST",
        headers: { ...jsonHeaders, ...headers },
        body,
      });
    expect((await postCreateSession('{ "sessionId": "s" }')).status).toBe(200);
    expect(
      (await postCreateSession(gzipSync('{"sessionId":"zipped"}'), { "content-encoding": "gzip" })).status,
    ).toBe(200);
    expect(await (await postCreateSession('{"sessionId":"s","agent":"x"}')).json()).toMatchObject({
      code: "invalid_argument",
    });

    const rpc = createRpc(
      SessionService,
      createConnectTransport({ baseUrl: `${url}/agents`, httpVersion: "1.1" }),
    );
    expect((await openStream(rpc.watchSessions({}))).first.sessions.map(({ id }) => id)).toEqual([
      "zipped",
      "s",
    ]);
  });

  it("logs the cause when earlier middleware has consumed the body", async () => {
    const host = await createTestHost();
    const consumeBody = (request, _, next) => request.resume().on("end", next);
    const url = await startApp(express().use(consumeBody).use(host.handler));
    expect(
      (await fetch(url + createSessionPath, { method: "POST", headers: jsonHeaders, body: "{}" })).status,
    ).toBe(500);
    expect(host.logs).toEqual([expect.stringContaining("Mount the host before that")]);
  });

  it.each([
    ["/agents", ""],
    ["/agents", "/agents"],
    ["/", "/agents"],
  ])(
    "serves calls when mounted at %j with pathPrefix %j, and calls next() for other paths",
    async (mount, pathPrefix) => {
      const app = express().use(mount, (await createTestHost({ pathPrefix })).handler);
      const url = await startApp(app.get("/agents/mine", (_, response) => response.send("mine")));
      expect(await createClient({ url: `${url}/agents` }).listAgents()).toHaveLength(1);
      const appResponse = await fetch(`${url}/agents/mine`, { headers: { origin: "https://other.example" } });
      expect(await appResponse.text()).toBe("mine");
    },
  );
});

describe("as a fetch handler", () => {
  const postCreateSession = (host, origin, headers, method = "POST") =>
    host.fetch(
      new Request(origin + createSessionPath, {
        method,
        headers: { ...jsonHeaders, ...headers },
        body: '{"sessionId":"s"}',
      }),
    );

  it("checks Host and Origin, but not for a probe", async () => {
    const host = await createTestHost({
      allowedHosts: ["agents.example"],
      allowedOrigins: ["https://app.example"],
    });
    const responses = [
      postCreateSession(host, "https://agents.example", { origin: "https://agents.example" }),
      postCreateSession(host, "https://rebound.example"),
      postCreateSession(host, "http://localhost", { host: "rebound.example" }),
      postCreateSession(host, "https://agents.example", { origin: "https://other.example" }),
      postCreateSession(host, "https://agents.example", { origin: "https://app.example" }, "OPTIONS"),
      postCreateSession(host, "https://agents.example/elsewhere"),
      host.fetch(new Request("https://rebound.example/readyz")),
    ];
    expect((await Promise.all(responses)).map(({ status }) => status)).toEqual([
      200, 403, 403, 403, 204, 404, 200,
    ]);
    const { headers } = await postCreateSession(host, "https://agents.example", {
      origin: "https://app.example",
    });
    expect(headers.get("access-control-allow-origin")).toBe("https://app.example");
  });

  it("streams a response while its turn runs, and passes the request to authenticate", async () => {
    const harness = createMockHarness();
    const authenticate = (_, request) => ({ sender: new URL(request.url).hostname });
    const host = await createTestHost({ agents: { main: { harness } }, authenticate });
    const client = createClient({
      url: "http://localhost",
      fetch: (url, init) => host.fetch(new Request(url, init)),
    });
    const textStream = (await client.createSession()).send("Hello").text()[Symbol.asyncIterator]();
    const firstChunk = textStream.next();
    const turn = await harness.next();
    await turn.deliver();
    await turn.emit({ type: "text", text: "so far" });
    expect([turn.sender, (await firstChunk).value]).toEqual(["localhost", "so far"]);
    await textStream.return();
  });

  it.each(["cancel", "abort"])(
    "releases a stream when the server signals a disconnect by %s",
    async (signalKind) => {
      const host = await createTestHost({ limits: { maxStreamsPerSender: 1 } });
      async function openWatchStream() {
        const abortController = new AbortController();
        const request = new Request("http://localhost/midturn.v1.SessionService/WatchSessions", {
          method: "POST",
          headers: { "content-type": "application/connect+json" },
          body: "\0\0\0\0\x02{}",
          signal: abortController.signal,
        });
        const reader = (await host.fetch(request)).body.getReader();
        const frame = Buffer.from((await reader.read()).value).toString();
        return {
          request,
          isRefused: frame.includes("resource_exhausted"),
          cancel: () => reader.cancel(),
          abort: () => abortController.abort(),
        };
      }
      const firstStream = await openWatchStream();
      expect([firstStream.isRefused, (await openWatchStream()).isRefused]).toEqual([false, true]);
      await firstStream[signalKind]();
      expect((await openWatchStream()).isRefused).toBe(false);
      expect(host.logs).toEqual([]);
    },
  );
});

it.each([
  [{ sender: "" }, "sender"],
  [{ sender: 7 }, "sender"],
  [{ sender: "a\nb" }, "sender"],
  [{ sender: "a\ud800" }, "sender"],
  [{ sender: "a".repeat(257) }, "sender"],
  [true, "sender"],
  [{ sender: "a", tenant: null }, "tenant"],
  [{ sender: "a", tenant: "\0" }, "tenant"],
  [{ sender: "a", tenant: "a".repeat(257) }, "tenant"],
  [{ sender: "a", mayUpdateAgents: "false" }, "mayUpdateAgents"],
  [{ sender: "a", expiresAt: 1_800_000_000 }, "expiresAt"],
  [{ sender: "a", expiresAt: new Date("never") }, "expiresAt"],
])("rejects the invalid principal %j", async (principal, field) => {
  const host = await createTestHost({ authenticate: () => principal });
  const response = await host.fetch(
    new Request(`http://localhost${createSessionPath}`, {
      method: "POST",
      headers: jsonHeaders,
      body: '{"sessionId":"s"}',
    }),
  );
  expect(await response.json()).toEqual({ code: "internal", message: "internal error" });
  expect(host.logs).toEqual([expect.stringContaining(`authenticate returned an invalid ${field}`)]);
});

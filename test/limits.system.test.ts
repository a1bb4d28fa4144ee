import { once } from "node:events";
import http from "node:http";
import http2 from "node:http2";
import net from "node:net";
import { join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { TurnEndReason } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { openPostgresStore } from "@midturn/sdk-server/postgres";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";
import { collectStream, startHost } from "../packages/sdk-server/src/testing/test-host.js";
import { startScript } from "./testing/script.js";
import { createTemporaryDirectory } from "./testing/serve.js";

vi.setConfig({ testTimeout: 180_000 });
const maxHeapMiB = 192;
const maxResidentMiB = 640;
const servicePath = "/midturn.v1.SessionService";
const createHeaders = (type, extraHeaders) => ({
  authorization: "Bearer abuser",
  "content-type": `application/${type}`,
  ...extraHeaders,
});

/**
 * Starts a host process with a small heap. `expectHealthy` checks its peak memory, and that another sender is
 * served.
 */
async function startMemoryLimitedHost(limits = {}) {
  const host = await startScript("test/testing/misbehaving-host.js", {
    env: { DATABASE_FILE: join(createTemporaryDirectory(), "host.db"), LIMITS: JSON.stringify(limits) },
    nodeOptions: [`--max-old-space-size=${maxHeapMiB}`],
  });
  const createSenderClient = (token) =>
    createClient({ url: host.url, token, retry: { attemptTimeoutMs: 120_000 } });
  const otherSession = await createSenderClient("bystander").createSession();
  return {
    ...host,
    client: createSenderClient("abuser"),
    post: (call, headers, body) =>
      fetch(`${host.url}${servicePath}/${call}`, { method: "POST", headers, body }),
    async expectHealthy() {
      expect((await collectStream(otherSession.send("Still there?").text())).join("")).toBe("xxxxx");
      const peakResidentMiB = Number(await (await fetch(host.url)).text());
      expect(peakResidentMiB).toBeGreaterThan(0);
      expect(peakResidentMiB).toBeLessThan(maxResidentMiB);
    },
  };
}

/** Returns the `turnEnded` event of a message's turn, without retaining the output. */
async function waitForTurnEnd(session, messageId) {
  let turnEnded;
  for await (const { events } of session.streamTurn({ messageId }))
    turnEnded ??= events.find(({ event }) => event.case === "turnEnded")?.event.value;
  return turnEnded;
}

async function startTurn(host, agentId) {
  const session = await host.client.createSession({ id: agentId, agentId });
  const body = JSON.stringify({ sessionId: agentId, messageId: "m", content: [{ text: "Go" }] });
  expect((await host.post("SendMessage", createHeaders("json"), body)).status).toBe(200);
  return session;
}

describe("a harness", () => {
  it.each([
    ["endlessAnswer", "in one step exceeded the limit of about"],
    ["endlessCalls", "1024 parts"],
    ["endlessEvents", "in one step exceeded the limit of about"],
    ["unawaitedLetters", "ahead of the store"],
    ["unawaitedParts", "ahead of the store"],
    ["unawaitedCalls", "ahead of the store"],
    ["oneHugeReport", "ahead of the store"],
    ["throws", "The harness failed"],
    ["throwsNoError", "The harness failed"],
  ])("of the kind %s fails only its own turn", async (agentId, expectedText) => {
    const host = await startMemoryLimitedHost();
    const { failure } = await waitForTurnEnd(await startTurn(host, agentId), "m");
    expect(failure).toMatchObject({ code: "harness_error", message: expect.stringContaining(expectedText) });
    await host.expectHealthy();
  });

  it("that hangs can be stopped", async () => {
    const host = await startMemoryLimitedHost();
    const session = await startTurn(host, "hangs");
    await host.expectHealthy();
    await session.stop();
    await expect
      .poll(async () => (await session.get()).transcript.at(-1)?.entry.value.reason, { timeout: 20_000 })
      .toBe(TurnEndReason.STOPPED);
  });
});

it("stalled readers use bounded memory while twice the heap size is streamed", async () => {
  const host = await startMemoryLimitedHost();
  const session = await host.client.createSession({ id: "long", agentId: "long" });
  const body = encodeEnvelope(0, Buffer.from('{"sessions":[{"sessionId":"long"}]}'));
  const headers = createHeaders("connect+json");
  const h2 = http2.connect(host.url);
  onTestFinished(() => h2.destroy());
  const stalledRequests = Array.from({ length: 10 }, () => [
    http.request(`${host.url}${servicePath}/StreamSessions`, { method: "POST", headers }),
    h2.request({ ":method": "POST", ":path": `${servicePath}/StreamSessions`, ...headers }),
  ]).flat();
  await Promise.all(
    stalledRequests.map((request) => once(request.on("error", () => {}).end(body), "response")),
  );

  await startTurn(host, "long");
  await expect
    .poll(async () => (await session.get({ pageSize: 1 })).turn, { timeout: 150_000, interval: 500 })
    .toBeUndefined();
  expect((await session.get({ pageSize: 1 })).transcript[0].entry.value.reason).toBe(TurnEndReason.COMPLETED);
  await host.expectHealthy();
});

describe("a malformed request", () => {
  it("that cannot be decoded gets invalid_argument, in every protocol", async () => {
    const host = await startMemoryLimitedHost();
    const malformedProto = Buffer.from([0x0a, 0x7f, 0x01]);
    const gzipHeaders = { "content-encoding": "gzip" };
    const unaryCases = [
      ["json", '{"sessionId":'],
      ["json", Buffer.from('{"sessionId":"\xff"}', "latin1")],
      ["json", "[".repeat(10_000)],
      ["json", ""],
      ["proto", malformedProto],
      ["proto", Buffer.from([0x0a, 0x01, 0xff])],
      ["proto", Buffer.alloc(100_000, 0x7b)],
      ["json", "not gzip", gzipHeaders],
      ["json", gzipSync('{"sessionId":"s"}').subarray(0, 20), gzipHeaders],
    ];
    for (const [type, body, headers] of unaryCases) {
      const response = await host.post("CreateSession", createHeaders(type, headers), body);
      expect([response.status, (await response.json()).code]).toEqual([400, "invalid_argument"]);
    }
    for (const message of [malformedProto.toString("base64url"), "!!"]) {
      const url = `${host.url}${servicePath}/GetSession?encoding=proto&base64=1&message=${message}`;
      expect((await fetch(url, { headers: { authorization: "Bearer abuser" } })).status).toBe(400);
    }
    const emptyEnvelope = encodeEnvelope(0, new Uint8Array());
    for (const body of [
      encodeEnvelope(0, malformedProto),
      encodeEnvelope(1, malformedProto),
      encodeEnvelope(2, malformedProto),
      Buffer.concat([emptyEnvelope, emptyEnvelope]),
      emptyEnvelope.subarray(0, 3),
      "",
    ]) {
      expect(await (await host.post("WatchSessions", createHeaders("connect+proto"), body)).text()).toContain(
        '"invalid_argument"',
      );
      expect(
        await (await host.post("WatchSessions", createHeaders("grpc-web+proto"), body)).text(),
      ).toContain("grpc-status: 3\r");
    }
    await host.expectHealthy();
    expect(host.getStderr()).toBe("");
  });

  it("that expands when decompressed or decoded is refused, also concurrently", async () => {
    const host = await startMemoryLimitedHost();
    const expandingBodies = [
      ["json", gzipSync(Buffer.alloc(200_000_000, " "))],
      ["json", gzipSync(`{"content":[${"{},".repeat(10_000_000)}{}]}`)],
      ["proto", gzipSync(Buffer.alloc(30_000_000, Buffer.from([0x1a, 0])))],
    ];
    const pendingResponses = expandingBodies.flatMap(([type, body]) =>
      Array.from({ length: 10 }, () =>
        host.post("SendMessage", createHeaders(type, { "content-encoding": "gzip" }), body),
      ),
    );
    for (const response of await Promise.all(pendingResponses))
      expect((await response.json()).code).toBe("resource_exhausted");
    await host.expectHealthy();
  });

  it("with a history that expands when decoded is refused", async () => {
    const host = await startMemoryLimitedHost();
    for (const [type, body, limit] of [
      ["json", `{"history":[${'{"message":{}},'.repeat(200_000)}{}]}`, "maxImportEntries"],
      ["proto", Buffer.alloc(800_000, Buffer.from([0x2a, 2, 0x22, 0])), "maxImportEntries"],
      ["json", `{"history":[{"step":{"parts":[${"{},".repeat(5_000_000)}{}]}}]}`, "values"],
    ]) {
      const response = await host.post("CreateSession", createHeaders(type), body);
      expect(await response.json()).toMatchObject({
        code: "resource_exhausted",
        message: expect.stringContaining(limit),
      });
    }
    const invalidParts = `{"sessionId":"s","history":[{"step":{"parts":[${"{},".repeat(240_000)}{}]}}]}`;
    const response = await host.post("CreateSession", createHeaders("json"), invalidParts);
    expect((await response.json()).message).toContain("history[0].step.parts[0] needs one of");
    await host.expectHealthy();
  });

  it("whose body stalls times out, over HTTP/1.1 and HTTP/2", async () => {
    const host = await startMemoryLimitedHost({ bodyTimeoutMs: 2000 });
    const headers = createHeaders("json", { "content-length": 30_000_000 });
    const h2 = http2.connect(host.url);
    onTestFinished(() => h2.destroy());
    const http1Bodies = Array.from({ length: 50 }, async () => {
      const request = http.request(`${host.url}${servicePath}/SendMessage`, { method: "POST", headers });
      request.on("error", () => {}).write("{");
      return readText((await once(request, "response"))[0]);
    });
    const http2Request = h2.request({ ":method": "POST", ":path": `${servicePath}/SendMessage`, ...headers });
    http2Request.write("{");
    const http2Body = once(http2Request.setEncoding("utf8"), "data").then(([data]) => data);
    for (const body of await Promise.all([...http1Bodies, http2Body]))
      expect(JSON.parse(body).code).toBe("deadline_exceeded");
    await host.expectHealthy();
  });

  it("that is not HTTP, or has an invalid Host, affects only its connection", async () => {
    const host = await startMemoryLimitedHost();
    const formatGetRequest = (target, hostHeader) =>
      `GET ${target} HTTP/1.1\r\n${hostHeader === undefined ? "" : `Host: ${hostHeader}\r\n`}Connection: close\r\n\r\n`;
    const invalidBytes = Buffer.alloc(5000, "\x16\x03\x01\xfe\x00", "latin1");
    const cases = [
      [invalidBytes, /^HTTP\/1.1 400/],
      [Buffer.concat([Buffer.from("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"), invalidBytes]), /^(?!HTTP)/],
      [formatGetRequest("/", undefined), /^HTTP\/1.1 400/],
      [formatGetRequest("//localhost/", "localhost"), /^HTTP\/1.1 404/],
      [formatGetRequest("http://rebound.example/", "localhost"), /^HTTP\/1.1 404/],
      [formatGetRequest("//localhost/", "rebound.example"), /^HTTP\/1.1 403/],
      ...["", "[", "localhost:99999", "rebound.example@localhost", "localhost/x", "%"].map((name) => [
        formatGetRequest(`${servicePath}/ListSessions`, name),
        /^HTTP\/1.1 40[03]/,
      ]),
    ];
    for (const [bytes, expected] of cases) {
      const socket = net.connect(new URL(host.url).port, "127.0.0.1").on("error", () => {});
      let reply = "";
      socket.on("data", (data) => (reply += data)).write(bytes);
      await new Promise((resolve) => socket.once("close", resolve));
      expect(reply).toMatch(expected);
    }
    await host.expectHealthy();
    expect(host.getStderr()).toBe("");
  });
});

it("on PostgreSQL, a host at maxTurns leaves a turn unclaimed until it has capacity", async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const url = await postgres.createDatabase();
  const limits = { maxTurns: 1 };
  const apiHost = await startHost({ store: await openPostgresStore(url), runTurns: false, limits });
  await apiHost.rpc.createSession({ sessionId: "other" });
  for (const sessionId of ["s", "other"]) await apiHost.send("m", { sessionId });

  // The runner examines both turns when it joins, and a call to a session is queued behind that.
  const runner = await startHost({ store: await openPostgresStore(url), limits });
  for (const sessionId of ["s", "other"]) await runner.rpc.updateSession({ sessionId });
  const firstTurn = await runner.harness.next();
  const secondTurn = runner.harness.next();
  await firstTurn.deliver();
  expect(await Promise.race([secondTurn, "waiting"])).toBe("waiting");
  firstTurn.finish();
  expect([firstTurn.sessionId, (await secondTurn).sessionId].sort()).toEqual(["other", "s"]);
});

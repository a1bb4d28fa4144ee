import { once } from "node:events";
import http from "node:http";
import { text as readText } from "node:stream/consumers";
import {
  createConnectTransport,
  createGrpcTransport,
  createGrpcWebTransport,
} from "@connectrpc/connect-node";
import { describe, expect, it } from "vitest";
import { createHost, createMemoryStore } from "./index.js";
import { collectStream, startHost } from "./testing/test-host.js";

const getSessionPath = "/midturn.v1.SessionService/GetSession";

async function sendRequest(
  host,
  { path = getSessionPath, method = "POST", headers = {}, body = '{"sessionId":"s"}' },
) {
  const request = http.request(host.url, {
    path,
    method,
    headers: { authorization: "Bearer owner", "content-type": "application/json", ...headers },
  });
  if (body === null) request.flushHeaders();
  else request.end(body);
  const [response] = await once(request, "response");
  const result = { status: response.statusCode, headers: response.headers, text: await readText(response) };
  request.destroy();
  return result;
}

it.each([
  [
    "Connect JSON over HTTP/1.1",
    (options) => createConnectTransport({ ...options, httpVersion: "1.1", useBinaryFormat: false }),
  ],
  ["Connect binary over HTTP/2", (options) => createConnectTransport({ ...options, httpVersion: "2" })],
  ["gRPC", createGrpcTransport],
  ["gRPC-Web", (options) => createGrpcWebTransport({ ...options, httpVersion: "1.1" })],
])("serves %s on the same port", async (_, createTransport) => {
  const harness = { run: (turn) => turn.emit({ type: "text", text: "hello" }) };
  const client = (await startHost({ harness, pathPrefix: "/agents" })).as("owner", createTransport);
  await client.send("m");
  const frames = await collectStream(
    client.rpc.streamTurn({ sessionId: "s", target: { case: "messageId", value: "m" } }),
  );
  expect(frames.flatMap(({ events }) => events).map(({ event }) => event.value.text)).toContain("hello");
});

describe("by default", () => {
  it("listens on loopback only", async () => {
    expect((await startHost()).url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  });

  it.each([
    ['{"sessionId":"s","pagesize":1}', "pagesize"],
    [
      '{"sessionId":"s","messageId":"m","content":[{"text":"hi"}],"mode":"STEER"}',
      "STEER",
      "/midturn.v1.SessionService/SendMessage",
    ],
  ])("refuses %s, and names the invalid field or value", async (body, name, path) => {
    expect(await sendRequest(await startHost(), { body, path })).toMatchObject({
      status: 400,
      text: expect.stringContaining(name),
    });
  });

  it("refuses an oversized request by its Content-Length alone", async () => {
    const headers = { "content-length": 2 ** 30, connection: "close" };
    expect(await sendRequest(await startHost(), { headers, body: null })).toMatchObject({ status: 429 });
  });

  it("refuses an unauthenticated request without waiting for the body", async () => {
    const headers = { authorization: "", "content-length": 100, connection: "close" };
    expect(await sendRequest(await startHost(), { headers, body: null })).toMatchObject({
      status: 401,
      headers: { "www-authenticate": "Bearer" },
    });
  });

  it.each([
    [{ host: "localhost:7420" }, 200],
    [{ host: "[::1]:7420", origin: "http://[::1]:7420" }, 200],
    [{ host: "rebound.example" }, 403],
    [{ host: "localhost.rebound.example" }, 403],
    [{ host: "not a host" }, 403],
    [{ origin: "https://other.example" }, 403],
    [{ host: "localhost:7420", origin: "http://localhost:3000" }, 403],
    [{ origin: "null" }, 403],
  ])("responds to the headers %j with %i", async (headers, status) => {
    expect(await sendRequest(await startHost(), { headers })).toMatchObject({ status });
  });
});

it("accepts allowedHosts and allowedOrigins", async () => {
  const host = await startHost({
    allowedHosts: ["Agents.example"],
    allowedOrigins: ["https://app.example/"],
  });
  const headers = {
    host: "agents.example",
    origin: "https://app.example",
    "access-control-request-headers": "authorization",
  };
  const corsHeaders = { "access-control-allow-origin": "https://app.example" };
  expect(await sendRequest(host, { headers })).toMatchObject({ status: 200, headers: corsHeaders });
  expect(await sendRequest(host, { headers, method: "OPTIONS", body: "" })).toMatchObject({
    status: 204,
    headers: { ...corsHeaders, "access-control-allow-headers": "authorization" },
  });
});

it.each([
  [{ agents: {} }, "at least one agent"],
  [{ agents: { main: { harness: {} } } }, "agents.main.harness"],
  [
    { agents: { main: { harness: { run() {}, capabilities: { features: ["resumes_turns"] } } } } },
    "must declare a receipt",
  ],
  [{ authenticate: undefined }, "authenticate"],
  [{ limits: { maxQueueDepth: -1 } }, "limits.maxQueueDepth"],
])("refuses the options %j", async (options, expectedMessage) => {
  const validOptions = {
    agents: { main: { harness: { run() {} } } },
    store: createMemoryStore(),
    authenticate() {},
  };
  await expect(createHost({ ...validOptions, ...options })).rejects.toThrow(expectedMessage);
});

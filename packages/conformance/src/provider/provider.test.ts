import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import type { ProviderEvent } from "./index.js";
import { postJson, sendChatRequest, startProvider } from "./testing/clients.js";

const readBody = async (response: Promise<Response>) => (await response).text();

test("routes concurrent conversations by content, and replies to unrouted requests", async () => {
  const { provider, model } = await startProvider({ isSideRequest: (request) => request.includes("title") });
  model.close();
  const routes = [provider.route(), provider.route('a "quoted"\nmarker'), provider.route()];
  const responseBodies = routes.map(({ marker }) => readBody(sendChatRequest(provider, `say ${marker}`)));
  for (const [index, route] of [...routes.entries()].reverse())
    (await route.nextRequest()).reply(`to ${index}`);
  expect(await Promise.all(responseBodies)).toEqual(
    [0, 1, 2].map((index) => expect.stringContaining(`to ${index}`)),
  );

  expect(await readBody(sendChatRequest(provider, "stray"))).toContain("OK");
  expect(await readBody(sendChatRequest(provider, `title for ${routes[0]?.marker}`))).toContain("OK");
  expect(provider.unrouted.requests).toHaveLength(2);
  expect(provider.requests).toHaveLength(5);
  expect(provider.requests[3]).toMatchObject({
    userTexts: ["stray"],
    raw: {
      url: "/v1/chat/completions",
      headers: { host: new URL(provider.url).host },
      body: expect.stringContaining("stray"),
    },
  });
});

test("the newest route takes precedence, and close releases its held requests and runs", async () => {
  const { provider, model } = await startProvider();
  const newerRoute = provider.route("go");
  const responseBody = readBody(sendChatRequest(provider, "go"));
  const request = await newerRoute.nextRequest();
  const call = request.toolCall();
  const output = readBody(postJson(provider.toolUrl, { ticket: call.ticket }));
  await call.started();
  const waitPromise = newerRoute.nextRequest();

  newerRoute.close();
  request.reply("ignored");
  expect(await responseBody).toContain("[DONE]");
  expect(await output).toBe("done");
  await expect(waitPromise).rejects.toThrow("the route was closed");
  sendChatRequest(provider, "go");
  expect((await model.nextRequest()).state).toBe("held");
});

test("respondWith handles queued requests, and undefined removes the handler", async () => {
  const { provider, model } = await startProvider();
  const firstResponseBody = readBody(sendChatRequest(provider, "one"));
  await model.waitForRequest("one");
  model.respondWith((request) => request.reply("automatic"));
  expect(await firstResponseBody).toContain("automatic");

  model.respondWith(undefined);
  sendChatRequest(provider, "two");
  expect(await model.nextRequest()).toMatchObject({ userTexts: ["two"], state: "held" });
});

test("a handler error rejects the route's waits", async () => {
  const { provider, model } = await startProvider();
  const error = new Error("bad script");
  model.respondWith(() => Promise.reject(error));
  await expect(sendChatRequest(provider, "go")).rejects.toThrow("fetch failed");
  await expect(model.nextToolRun()).rejects.toThrow("a handler threw Error: bad script");
  expect(model.errors).toEqual([error]);
});

test("a timed-out or aborted wait reports the cause and dequeues no request", async () => {
  const { provider } = await startProvider({ timeoutMs: 1 });
  const model = provider.route("m1");
  await expect(model.nextRequest()).rejects.toThrow(
    'Failed to wait for a model request: timed out after 1 ms. Route "m1" has received 0 request(s) and 0 tool run(s).',
  );
  const abortController = new AbortController();
  const waitPromise = model.nextRequest({ timeoutMs: Infinity, signal: abortController.signal });
  abortController.abort();
  await expect(waitPromise).rejects.toThrow("the wait was aborted");

  sendChatRequest(provider, "m1");
  expect((await model.nextRequest({ timeoutMs: Infinity })).userTexts).toEqual(["m1"]);
});

test("emits events in order, with performance.now() timestamps", async () => {
  const { provider, model } = await startProvider();
  const events: ProviderEvent[] = [];
  const unsubscribe = provider.onEvent((event) => events.push(event));
  const startTime = performance.now();
  const abortController = new AbortController();

  const responseBody = readBody(sendChatRequest(provider, "one"));
  const request = await model.nextRequest();
  const call = request.toolCall();
  request.finish();
  await responseBody;
  const output = readBody(postJson(provider.toolUrl, { ticket: call.ticket }));
  (await call.started()).release();
  await output;
  sendChatRequest(provider, "two", abortController.signal);
  const secondRequest = await model.nextRequest();
  abortController.abort();
  await secondRequest.hungUp;
  unsubscribe();

  expect(events.map(({ type }) => type).join(" ")).toBe(
    "request_arrived request_accepted request_ended tool_started tool_ended request_arrived request_hung_up",
  );
  expect(model.events).toEqual(events);
  const times = [startTime, ...events.map(({ time }) => time), performance.now()];
  expect(times).toEqual(times.toSorted((a, b) => a - b));
  expect(times.slice(1, 4)).toEqual([request.arrivedAt, request.acceptedAt, request.endedAt]);
});

test("responds to probes and token count requests without routing them", async () => {
  const { provider, model } = await startProvider();
  expect((await fetch(provider.url, { method: "HEAD" })).status).toBe(200);
  expect(await readBody(postJson(`${provider.modelUrl}/messages/count_tokens?beta=true`, {}))).toBe(
    '{"input_tokens":10}',
  );
  expect(await readBody(postJson(`${provider.modelUrl}/v1/messages`, {}))).toContain(
    "does not serve POST /v1/v1/messages",
  );
  expect(provider.otherRequests).toHaveLength(3);
  expect(model.requests).toEqual([]);
});

test("rejects a cross-origin request", async () => {
  const { provider } = await startProvider();
  const response = await fetch(provider.toolUrl, { headers: { origin: "https://example.com" } });
  expect(response.status).toBe(403);
});

test("close destroys held connections and releases the port", async () => {
  const { provider, model } = await startProvider();
  const port = Number(new URL(provider.url).port);
  await expect(startProvider({ port })).rejects.toThrow("EADDRINUSE");
  const response = sendChatRequest(provider, "go");
  const request = await model.nextRequest();
  await provider.close();
  await expect(response).rejects.toThrow("fetch failed");
  expect(request.state).toBe("broken");
  await expect(fetch(provider.url)).rejects.toMatchObject({ cause: { code: "ECONNREFUSED" } });
});

test("close() leaves no handle that keeps the event loop alive", async () => {
  const script = `
    import { createScriptedProvider } from "@midturn/conformance/provider";
    import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
    const provider = await createScriptedProvider({ timeoutMs: 600000 });
    const model = provider.route("go");
    const body = JSON.stringify({ model: "m", input: "go", stream: true });
    fetch(provider.modelUrl + "/responses", { method: "POST", body }).catch(() => {});
    const { ticket } = (await model.nextRequest()).toolCall({ name: "scripted_tool" });
    const client = new Client({ name: "test", version: "1" });
    await client.connect(new StreamableHTTPClientTransport(new URL(provider.mcpUrl)));
    client.callTool({ name: "scripted_tool", arguments: { ticket } }).catch(() => {});
    await model.nextToolRun();
    model.nextRequest();
    await provider.close();
    await client.close();
    console.log("closed");
  `;
  const options = { cwd: import.meta.dirname, timeout: 25_000 };
  const { stdout } = await promisify(execFile)(
    process.execPath,
    ["--input-type=module", "-e", script],
    options,
  );
  expect(stdout).toBe("closed\n");
});

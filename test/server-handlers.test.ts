import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { describe, expect, it, onTestFinished } from "vitest";
import { createMockHarness } from "../packages/sdk-server/src/testing/mock-harness.js";
import { createTemporaryDirectory } from "../packages/sdk-server/src/testing/temporary-directory.js";

/** Starts a host on SQLite with session "s". `call` sends a request through the handler `handlerName`. */
async function startHandler(handlerName, options = {}) {
  const logs = [];
  const log = (fields, message) => logs.push({ ...fields, message });
  const host = await createHost({
    agents: { main: { harness: createMockHarness() } },
    store: openSqliteStore(join(createTemporaryDirectory(), "midturn.db")),
    authenticate: () => ({ sender: "owner", mayUpdateAgents: true }),
    logger: { warn: log, error: log },
    drainDeadlineMs: 0,
    ...options,
  });
  const server = await listen(host, { port: 0 });
  onTestFinished(() => server.close());
  const sendRequest = handlerName === "fetch" ? host.fetch : fetch;
  function call(method, message, init = {}) {
    const service = method.includes("Agent") ? "AgentService" : "SessionService";
    return sendRequest(
      new Request(`${server.url}/midturn.v1.${service}/${method}`, {
        method: "POST",
        body: JSON.stringify(message),
        ...init,
        headers: { "content-type": "application/json", ...init.headers },
      }),
    );
  }
  await (await call("CreateSession", { sessionId: "s" })).json();
  return { host, logs, call };
}

const streamInit = { headers: { "content-type": "application/connect+json" }, body: "\0\0\0\0\x02{}" };

describe.each(["handler", "fetch"])("host.%s", (handlerName) => {
  it.each(["read", "cancelled", "aborted"])(
    "counts an unread response against maxTransitBytesPerSender until it is %s",
    async (finalState) => {
      const { call } = await startHandler(handlerName, { limits: { maxTransitBytesPerSender: 50_000_000 } });
      const content = [{ file: { mediaType: "image/png", data: Buffer.alloc(15e6).toString("base64") } }];
      const { message } = await (
        await call("SendMessage", { sessionId: "s", messageId: "m", content })
      ).json();
      const controller = new AbortController();
      const downloadFile = (init) =>
        call("GetFile", { sessionId: "s", fileId: message.content[0].file.id }, init);

      const responses = [];
      while (responses.length < 8) responses.push(await downloadFile({ signal: controller.signal }));
      expect(responses.map(({ status }) => status)).toEqual([200, 200, 200, 429, 429, 429, 429, 429]);

      if (finalState === "aborted") controller.abort();
      else
        await Promise.all(
          responses.map((response) => (finalState === "read" ? response.bytes() : response.body.cancel())),
        );
      await expect.poll(async () => (await downloadFile()).status, { timeout: 30_000 }).toBe(200);
    },
  );

  it("enforces maxStreamsPerSender on unread streams, and disables proxy buffering", async () => {
    const { call } = await startHandler(handlerName, { limits: { maxStreamsPerSender: 1 } });
    const unreadResponse = await call("WatchSessions", {}, streamInit);
    expect(unreadResponse.headers.get("x-accel-buffering")).toBe("no");
    expect(await (await call("WatchSessions", {}, streamInit)).text()).toContain("resource_exhausted");
    await unreadResponse.body.cancel();
  });

  it("enforces maxCallsPerSecond", async () => {
    const { call } = await startHandler(handlerName, { limits: { maxCallsPerSecond: 1 } });
    const responses = await Promise.all(Array.from({ length: 60 }, () => call("ListSessions", {})));
    expect(responses.map(({ status }) => status)).toContain(429);
  });

  it("enforces bodyTimeoutMs", async () => {
    const { call } = await startHandler(handlerName, { limits: { bodyTimeoutMs: 1000 } });
    const body = new ReadableStream({ start: (controller) => controller.enqueue(Buffer.from("{")) });
    const response = await call("ListSessions", {}, { body, duplex: "half" });
    expect(await response.json()).toMatchObject({
      code: "deadline_exceeded",
      message: expect.stringContaining("bodyTimeoutMs (1000)"),
    });
  });

  it("enforces the request size after decompression", async () => {
    const { call } = await startHandler(handlerName);
    const init = { headers: { "content-encoding": "gzip" }, body: gzipSync(" ".repeat(10_000_000)) };
    expect((await call("ListSessions", {}, init)).status).toBe(429);
  });

  it("refuses every call after close() with unavailable", async () => {
    const { host, call, logs } = await startHandler(handlerName);
    await host.close();
    for (const [method, message] of [
      ["ListSessions", {}],
      ["GetSession", { sessionId: "s" }],
      ["UpdateAgent", { agentId: "main", midStreamBehavior: "MID_STREAM_BEHAVIOR_QUEUE" }],
    ]) {
      expect(await (await call(method, message)).json()).toMatchObject({
        code: "unavailable",
        message: expect.stringContaining("closed"),
      });
    }
    expect(await (await call("WatchSessions", {}, streamInit)).text()).toContain("unavailable");
    expect(logs).toEqual([]);
  });
});

it("logs a harness.close() that throws, and closes the other harnesses and the store", async () => {
  const path = join(createTemporaryDirectory(), "midturn.db");
  let closeCount = 0;
  const createAgent = (close) => ({ harness: { run: async () => {}, close } });
  const { host, logs } = await startHandler("fetch", {
    store: openSqliteStore(path),
    agents: {
      failing: createAgent(() => Promise.reject(new Error("EBUSY"))),
      healthy: createAgent(async () => closeCount++),
    },
  });
  await host.close();
  expect(logs).toMatchObject([{ agentId: "failing", error: expect.stringContaining("EBUSY") }]);
  expect(closeCount).toBe(1);
  await openSqliteStore(path).close();
});

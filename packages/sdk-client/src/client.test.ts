import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { gzipSync } from "node:zlib";
import { createConnectTransport } from "@connectrpc/connect-web";
import { build } from "vite";
import { expect, onTestFinished, test, vi } from "vitest";
import { Code, createClient, MidStreamBehavior, MidturnError, Steering, ToolOutcome } from "./index.js";
import { collectItems, createFixture, getIds, recordSnapshots, waitUntil } from "./testing/fixture.js";
import { dropResponse, failConnection, neverRespond } from "./testing/network.js";

test("creates, updates, lists and deletes sessions, and reads and updates agents", async () => {
  const { client, session } = await createFixture();
  const createdSession = await client.createSession({ metadata: { title: "a" } });
  expect(client.session(createdSession.id)).toBe(createdSession);
  expect((await createdSession.update({ title: "b" })).metadata).toEqual({ title: "b" });
  expect(getIds((await client.listSessions()).sessions)).toEqual([createdSession.id, "s"]);
  await createdSession.delete();
  await expect(createdSession.get()).rejects.toMatchObject({
    kind: "refused",
    code: Code.NotFound,
    reason: "session_deleted",
  });
  expect((await client.getCapabilities()).steering).toBe(Steering.NATIVE);
  await client.updateAgent("main", { midStreamBehavior: "queue" });
  expect(await client.listAgents()).toMatchObject([
    { id: "main", midStreamBehavior: MidStreamBehavior.QUEUE },
  ]);
  expect(await session.stop()).toBeUndefined();
});

test("opens the raw streams, and aborts them when the consumer returns", async () => {
  const { client, session, network, startHeldTurn } = await createFixture();
  const run = await startHeldTurn();
  const turnFrames = collectItems(session.streamTurn({ messageId: "work" }));
  run.finish();
  expect(await turnFrames.done).toBeUndefined();
  expect(turnFrames.items.flatMap(({ events }) => events).at(-1).event.case).toBe("turnEnded");
  for (const stream of [client.watchSessions(), client.streamSessions([{ sessionId: "s" }])]) {
    expect((await stream.next()).done).toBe(false);
    await stream.return();
  }
  expect([...network.getOpenCalls("WatchSessions"), ...network.getOpenCalls("StreamSessions")]).toEqual([]);
});

test("exposes and answers an approval", async () => {
  const { session, startHeldTurn } = await createFixture();
  const { turn } = await startHeldTurn();
  await turn.emit({ type: "toolCall", id: "c", name: "rm", arguments: "{}" });
  const isApproved = turn.approve("c");
  const view = recordSnapshots(session.view);
  const { approvals } = await view.waitForSnapshot(({ approvals }) => approvals.length === 1);
  expect(await session.answerApproval(approvals[0].id, false, { note: "no" })).toMatchObject({
    approved: false,
    note: "no",
  });
  expect(await isApproved).toBe(false);
  await view.waitForSnapshot(
    ({ approvals, turn }) => !approvals.length && turn.step.results[0]?.outcome === ToolOutcome.DENIED,
  );
});

test("reports missingFeatures", async () => {
  const { client } = await createFixture();
  const error = await client.createSession({ requiredFeatures: ["steer_now"] }).catch((error) => error);
  expect(error).toBeInstanceOf(MidturnError);
  expect(error).toMatchObject({
    kind: "refused",
    reason: "feature_unsupported",
    missingFeatures: ["steer_now"],
  });
});

test("calls token() before each attempt, and sends the extra headers", async () => {
  const token = vi.fn(async () => "\uFEFFsecret\r\n");
  const { session, network } = await createFixture({ client: { token, headers: { "x-app": "demo" } } });
  token.mockClear();
  network.once("GetSession", failConnection);
  await session.get();
  expect(token).toHaveBeenCalledTimes(2);
  expect(network.getCalls("GetSession")[1].headers.get("x-app")).toBe("demo");
});

test("rejects invalid options and requests immediately, without exposing the token", async () => {
  const { server, session } = await createFixture();
  for (const url of [
    undefined,
    "localhost:7420",
    "127.0.0.1:7420",
    "http://a:b@localhost",
    `${server.url}/?token=x`,
  ]) {
    expect(() => createClient({ url })).toThrow(/url such as/);
  }
  const error = await createClient({ url: server.url, token: "hunter\n2" })
    .listAgents()
    .catch((error) => error);
  expect(error).toMatchObject({ kind: "refused", reason: "invalid_request" });
  expect(`${error.stack}${error.cause}`).not.toContain("hunter");
  await expect(session.get({ pageSize: -1 })).rejects.toMatchObject({ reason: "invalid_request" });
  await expect(session.updateQueue("pause")).rejects.toThrow(
    'action must be one of hold, release, clear, not "pause".',
  );
});

test("retries a timeout, a gateway error and a lost response with the same requestId", async () => {
  const { session, network, startHeldTurn } = await createFixture({
    client: { retry: { attemptTimeoutMs: 300 } },
  });
  await startHeldTurn();
  await session.send("a", { id: "a", mode: "queue" }).acknowledged();
  const faults = [neverRespond, async () => new Response("<html>", { status: 502 }), dropResponse];
  network.intercept("UpdateQueue", (forward) => (faults.shift() ?? forward)(forward));
  expect(await session.updateQueue("hold")).toMatchObject([{ id: "a", revision: 2 }]);
  expect(faults).toEqual([]);
  expect(new Set(network.getCalls("UpdateQueue").map(({ request }) => request.requestId)).size).toBe(1);
});

test("fails with an unknown outcome after giveUpAfterMs", async () => {
  const { server, session } = await createFixture({ client: { retry: { giveUpAfterMs: 50 } } });
  await server.close();
  await expect(session.update({})).rejects.toMatchObject({ kind: "unknown", reason: "" });
});

test("reports an unknown outcome when the token expires after a lost response", async () => {
  let token = "secret";
  const { session, network } = await createFixture({ client: { token: () => token } });
  network.once("UpdateSession", (forward) => {
    token = "expired";
    return dropResponse(forward);
  });
  await expect(session.update({ a: "b" })).rejects.toMatchObject({
    kind: "unknown",
    reason: "unauthenticated",
  });
  await expect(session.update({ a: "c" })).rejects.toMatchObject({
    kind: "refused",
    reason: "unauthenticated",
  });
});

test("an aborted signal rejects the call with the signal's reason", async () => {
  const { session, network } = await createFixture();
  network.intercept("GetSession", neverRespond);
  const controller = new AbortController();
  const call = session.get({ signal: controller.signal });
  await waitUntil(() => expect(network.getCalls("GetSession")).toHaveLength(1));
  controller.abort("cancelled");
  await expect(call).rejects.toBe("cancelled");
  expect(network.getOpenCalls("GetSession")).toEqual([]);
});

test("works with a custom Connect transport", async () => {
  const { server, waitForRun } = await createFixture();
  const client = createClient({
    transport: createConnectTransport({ baseUrl: server.url }),
    token: "secret",
  });
  const message = client.session("s").send("hi");
  const answer = message.answer();
  await (await waitForRun()).completeTurn("hello");
  expect(await answer).toBe("hello");
  await expect(message.withdraw()).rejects.toMatchObject({
    reason: "too_late",
    userMessage: { id: message.id },
  });
});

test("generates ids without crypto.randomUUID", async () => {
  const { client } = await createFixture();
  const randomUUID = vi.spyOn(crypto, "randomUUID");
  onTestFinished(() => randomUUID.mockRestore());
  expect(client.session("s").send("hi").id).toMatch(/^[0-9a-f]{32}$/);
  await client.session("s").send("ho").acknowledged();
  expect(randomUUID).not.toHaveBeenCalled();
});

test("a Node process exits once it has no subscriptions", async () => {
  const { server, waitForRun } = await createFixture();
  const script = `
    import { createClient } from "${new URL("../dist/index.js", import.meta.url)}";
    const client = createClient({ url: process.argv[1], token: "secret" });
    client.session("missing").send("This refusal is never awaited");
    const unsubscribe = client.sessionList.subscribe(() => {});
    const session = await client.createSession();
    for await (const text of session.send("hi").text()) process.stdout.write(text);
    unsubscribe();`;
  const child = promisify(execFile)(process.execPath, ["--input-type=module", "-e", script, server.url]);
  await (await waitForRun()).completeTurn("hello");
  expect(await child).toEqual({ stdout: "hello", stderr: "" });
});

test("the browser bundle, with its dependencies, is under 59 kB gzipped", async () => {
  const { output } = await build({
    configFile: false,
    logLevel: "silent",
    build: {
      write: false,
      rolldownOptions: {
        input: fileURLToPath(new URL("index.ts", import.meta.url)),
        preserveEntrySignatures: "strict",
      },
    },
  });
  expect(output).toHaveLength(1);
  const [{ code, exports, moduleIds }] = output;
  expect(exports).toContain("createClient");
  expect(moduleIds.filter((id) => id.includes("browser-external"))).toEqual([]);
  expect(gzipSync(code).length).toBeLessThan(59_000);
});

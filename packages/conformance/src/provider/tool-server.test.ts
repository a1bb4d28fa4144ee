import { spawn } from "node:child_process";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { describe, expect, onTestFinished, test } from "vitest";
import { scriptedTool } from "./index.js";
import { postJson, sendChatRequest, startProvider } from "./testing/clients.js";

async function startProviderWithToolCalls() {
  const { provider, model } = await startProvider();
  const response = sendChatRequest(provider, "go");
  const request = await model.nextRequest();
  const [a, b] = [request.toolCall(), request.toolCall()];
  request.finish();
  await (await response).text();
  return { provider, model, a, b };
}

describe.each([
  ["legacy", "legacy"],
  ["auto", "modern"],
] as const)("over MCP, negotiating %s", (mode, era) => {
  async function connectClient(url: string, capabilities = {}) {
    const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode }, capabilities });
    await client.connect(new StreamableHTTPClientTransport(new URL(url)));
    onTestFinished(() => client.close());
    expect(client.getProtocolEra()).toBe(era);
    const run = ({ ticket }: { ticket: string }, signal?: AbortSignal) =>
      client.callTool({ name: scriptedTool.name, arguments: { ticket, extra: 1 } }, { signal });
    return { client, run };
  }

  test("lists the tool, and holds each run until it is released or failed", async () => {
    const { provider, a, b } = await startProviderWithToolCalls();
    const { client, run } = await connectClient(provider.mcpUrl);
    expect((await client.listTools()).tools).toMatchObject([scriptedTool]);

    const [firstResult, secondResult] = [run(a), run(b)];
    (await b.started()).fail("no disk");
    expect(await secondResult).toMatchObject({ isError: true, content: [{ text: "no disk" }] });
    const heldRun = await a.started();
    expect(heldRun).toMatchObject({
      via: "mcp",
      arguments: { ticket: a.ticket, extra: 1 },
      outcome: undefined,
    });
    heldRun.release("42");
    expect(await firstResult).toMatchObject({ isError: false, content: [{ text: "42" }] });
    await client.close();
    expect(heldRun.isCancelled).toBe(false);
  });

  test("a cancellation affects only its own run when another client uses the same request id", async () => {
    const { provider, a, b } = await startProviderWithToolCalls();
    const [firstClient, secondClient] = [
      await connectClient(provider.mcpUrl),
      await connectClient(provider.mcpUrl),
    ];
    const abortController = new AbortController();
    const cancelledResult = firstClient.run(a, abortController.signal).catch(() => "cancelled");
    const uncancelledResult = secondClient.run(b);
    const [runA, runB] = [await a.started(), await b.started()];
    abortController.abort();
    await runA.cancelled;
    expect(await cancelledResult).toBe("cancelled");
    expect(runB.isCancelled).toBe(false);
    runB.release();
    expect(await uncancelledResult).toMatchObject({ content: [{ text: "done" }] });
  });

  test("elicits twice within one execution", async () => {
    const { provider, a } = await startProviderWithToolCalls();
    const { client, run } = await connectClient(provider.mcpUrl, { elicitation: { form: {} } });
    client.setRequestHandler("elicitation/create", ({ params }) =>
      params.message === "Color?" ? { action: "accept", content: { color: "red" } } : { action: "decline" },
    );
    const result = run(a);
    const heldRun = await a.started();
    const requestedSchema = { type: "object", properties: { color: { type: "string" } } };
    expect(await heldRun.elicit({ message: "Color?", requestedSchema })).toEqual({
      action: "accept",
      content: { color: "red" },
    });
    expect(await heldRun.elicit({ message: "Size?", requestedSchema })).toEqual({ action: "decline" });
    expect(heldRun.isCancelled).toBe(false);
    heldRun.release("42");
    expect(await result).toMatchObject({ content: [{ text: "42" }] });
    expect(a.executions).toBe(1);
  });

  test("sends neither an elicitation nor progress to a client that requested none", async () => {
    const { provider, a } = await startProviderWithToolCalls();
    const result = (await connectClient(provider.mcpUrl)).run(a);
    const heldRun = await a.started();
    expect(() => heldRun.elicit({ message: "Color?", requestedSchema: {} })).toThrow("no MCP elicitation");
    expect(heldRun.reportProgress({ progress: 1 })).toBe(false);
    heldRun.release();
    await result;
  });

  test("sends progress and structured content", async () => {
    const { provider, a } = await startProviderWithToolCalls();
    const { client } = await connectClient(provider.mcpUrl);
    const { promise: progress, resolve: onprogress } = Promise.withResolvers();
    const result = client.callTool(
      { name: scriptedTool.name, arguments: { ticket: a.ticket } },
      { onprogress },
    );
    const heldRun = await a.started();
    heldRun.reportProgress({ progress: 1, total: 4, message: "Indexing" });
    expect(await progress).toEqual({ progress: 1, total: 4, message: "Indexing" });
    heldRun.release("42", { rowCount: 42 });
    expect(await result).toMatchObject({ content: [{ text: "42" }], structuredContent: { rowCount: 42 } });
  });

  test("a client disconnect cancels its run", async () => {
    const { provider, model, a } = await startProviderWithToolCalls();
    const { client, run } = await connectClient(provider.mcpUrl);
    const result = run(a).catch(() => "disconnected");
    const heldRun = await model.nextToolRun();
    await client.close();
    await heldRun.waitForCancel();
    expect(await result).toBe("disconnected");
  });
});

test("counts both executions of a call whose first client process was killed", async () => {
  const { provider, model, a, b } = await startProviderWithToolCalls();
  const script = "fetch(process.argv[1], { method: 'POST', body: process.argv[2] })";
  const host = spawn(process.execPath, [
    "-e",
    script,
    provider.toolUrl,
    JSON.stringify({ ticket: a.ticket }),
  ]);
  onTestFinished(() => void host.kill("SIGKILL"));
  const firstRun = await a.started();
  host.kill("SIGKILL");
  await firstRun.cancelled;

  const response = postJson(provider.toolUrl, { ticket: a.ticket });
  const secondRun = await model.nextToolRun();
  expect(secondRun).not.toBe(firstRun);
  secondRun.fail("again?");
  expect([(await response).status, await (await response).text()]).toEqual([500, "again?"]);
  expect([a.executions, b.executions]).toEqual([2, 0]);
});

test("autoRelease releases runs until the handler is removed", async () => {
  const { provider, model, a, b } = await startProviderWithToolCalls();
  model.autoRelease("auto");
  expect(await (await postJson(provider.toolUrl, { ticket: a.ticket })).text()).toBe("auto");
  model.runToolsWith(undefined);
  const response = postJson(provider.toolUrl, { ticket: b.ticket });
  (await model.nextToolRun()).release("manual");
  expect(await (await response).text()).toBe("manual");
});

test.each(["{", {}, { ticket: "unknown" }])("fails a run with the arguments %j", async (body) => {
  const { provider } = await startProvider();
  const response = await postJson(provider.toolUrl, body);
  expect([response.status, await response.text()]).toEqual([500, expect.stringContaining("ticket")]);
});

import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createLoop } from "@midturn/sdk-server/loop";
import { getToolContext } from "@midturn/sdk-server/steps";
import { describe, expect, it } from "vitest";
import { pngBase64, startServers } from "./normalization-setup.js";
import { callTools, formatConversation, startAgent } from "./testing/agent-host.js";
import { harnesses, startHarness } from "./testing/harnesses.js";
import { createTextResult, startMcpServer } from "./testing/mcp-server.js";

const url = "https://example.com/report";

async function listParts(host) {
  const { transcript } = await host.getSnapshot();
  return transcript.flatMap(({ entry }) =>
    entry.case === "step" ? entry.value.parts.map(({ part }) => part) : [],
  );
}

describe.each(Object.keys(harnesses))("%s", (name) => {
  it("stores a code tool's progress and parts, and omits them from the model request", async () => {
    async function run() {
      const { reportProgress, appendPart } = getToolContext();
      reportProgress({ message: "Counting", progress: 1, total: 2 });
      await appendPart({ type: "data", name: "chart", value: { count: 3 } });
      await appendPart({ type: "source", id: "1", url });
      await appendPart({ type: "file", file: { mediaType: "text/csv", data: Buffer.from("a,b") } });
      return "done";
    }
    const { host, model } = await startHarness(name, { run });
    await host.send("open");
    await callTools(model, { name: "own", arguments: "{}" });
    expect(formatConversation(await model.nextRequest())).toEqual([
      "user_text: open",
      "tool_call",
      "tool_result: done",
    ]);
    expect(await host.waitForEvent("toolProgress")).toMatchObject({
      message: "Counting",
      progress: 1,
      total: 2,
    });
    expect((await listParts(host)).slice(1)).toMatchObject([
      { case: "data", value: { name: "chart", json: '{"count":3}' } },
      { case: "source", value: { url } },
      { case: "file", value: { mediaType: "text/csv", size: 3 } },
    ]);
  });

  it("stores an MCP tool's progress and structured content", async () => {
    const released = Promise.withResolvers();
    async function run(_, { mcpReq }) {
      const params = { progressToken: mcpReq._meta.progressToken, progress: 1, message: "Counting" };
      await mcpReq.notify({ method: "notifications/progress", params });
      await released.promise;
      return { ...createTextResult("Counted."), structuredContent: { count: 3 } };
    }
    const server = await startMcpServer({ count: { run } });
    const { host, model } = await startHarness(name, {
      mcpServers: { work: { url: server.url, approval: "never" } },
    });
    await host.send("open");
    await callTools(model, { name: "count", arguments: "{}" });
    expect(await host.waitForEvent("toolProgress")).toMatchObject({ message: "Counting", progress: 1 });
    released.resolve();
    expect(await host.waitForEvent("toolResult")).toMatchObject({ structuredOutput: '{"count":3}' });
  });

  it("stores a provider's citation once", async () => {
    const host = await (await startServers({})).start(name, "anthropic");
    const citation = {
      type: "web_search_result_location",
      url,
      title: "Report",
      cited_text: "3",
      encrypted_index: "x",
    };
    const event = { type: "content_block_delta", index: 0, delta: { type: "citations_delta", citation } };
    const respond = (request) =>
      request.text("Three.").sendEvent(event, event.type).sendEvent(event, event.type).finish();
    expect(await host.runTurn("open", respond)).toBe("COMPLETED");
    expect(await listParts(host)).toMatchObject([
      { case: "text" },
      { case: "source", value: { url, title: "Report" } },
    ]);
  });
});

it.each(["loop", "ai-sdk"])(
  "%s reports preliminary results as progress, and the last as structured output",
  async (name) => {
    async function* run() {
      yield "Counting";
      yield { count: 3 };
    }
    const { host, model } = await startHarness(name, { run });
    await host.send("open");
    await callTools(model, { name: "own", arguments: "{}" });
    expect(await host.waitForEvent("toolProgress")).toMatchObject({ message: "Counting" });
    expect(await host.waitForEvent("toolResult")).toMatchObject({
      output: '{"count":3}',
      structuredOutput: '{"count":3}',
    });
  },
);

it("stores a file that Gemini generates", async () => {
  const { host, model } = await startAgent(({ modelUrl: baseURL }) =>
    createLoop({ model: createGoogleGenerativeAI({ baseURL, apiKey: "dummy" })("gemini-3-pro") }),
  );
  await host.send("open");
  const parts = [{ inlineData: { mimeType: "image/png", data: pngBase64 } }];
  (await model.nextRequest()).sendEvent({ candidates: [{ content: { role: "model", parts } }] }).finish();
  const { data } = await host.rpc.getFile({ sessionId: "s", fileId: (await host.waitForEvent("file")).id });
  expect(data.toBase64()).toBe(pngBase64);
});

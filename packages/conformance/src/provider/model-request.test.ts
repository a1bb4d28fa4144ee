import { request as httpRequest } from "node:http";
import { setImmediate } from "node:timers/promises";
import { APICallError, generateText, stepCountIs, streamText } from "ai";
import { describe, expect, test } from "vitest";
import { findPairingFaults, type ModelRequest } from "./index.js";
import { clients, createTools, postJson, sendChatRequest, startProvider } from "./testing/clients.js";

describe.each(clients)("$name", ({ name, format, connect }) => {
  async function setUp() {
    const { provider, model } = await startProvider();
    const settings = {
      model: connect(provider.modelUrl),
      tools: createTools(provider.toolUrl),
      maxRetries: 0,
    };
    return { model, settings };
  }

  /** Starts a streaming request. `readUntil` consumes the stream up to a part of the given type. */
  async function openStream() {
    const { model, settings } = await setUp();
    const abortController = new AbortController();
    const result = streamText({
      ...settings,
      prompt: "go",
      abortSignal: abortController.signal,
      onError() {},
    });
    const parts = result.fullStream[Symbol.asyncIterator]();
    const receivedPartTypes: string[] = [];
    async function readUntil(type: string) {
      for (let next = await parts.next(); !next.done; next = await parts.next()) {
        receivedPartTypes.push(next.value.type);
        if (next.value.type === type && !("text" in next.value && next.value.text === "")) return next.value;
      }
      throw new Error(`No ${type} in ${receivedPartTypes}`);
    }
    const startPromise = readUntil("start");
    const request = await model.nextRequest();
    await startPromise;
    return { request, readUntil, seen: receivedPartTypes, abort: abortController };
  }

  test.each([true, false])(
    "round-trips reasoning, text, parallel tool calls and a steer (stream: %s)",
    async (stream) => {
      const { model, settings } = await setUp();
      const options = {
        ...settings,
        instructions: "be brief",
        prompt: "go",
        stopWhen: stepCountIs(2),
        prepareStep: ({ stepNumber, messages }) =>
          stepNumber === 1 ? { messages: [...messages, { role: "user", content: "steer" }] } : {},
      } satisfies Parameters<typeof generateText>[0];
      const steps = stream ? streamText(options).steps : generateText(options).then((result) => result.steps);

      const firstRequest = await model.nextRequest();
      expect(firstRequest).toMatchObject({
        format,
        stream,
        state: "held",
        tools: ["other", "mcp__work__scripted_tool"],
      });
      firstRequest.reasoning("let me ").reasoning("think", "sig-1").text("On ").text("it 🙂");
      const callA = firstRequest.toolCall({ arguments: { city: "Oslo" } });
      const callB = firstRequest.toolCall({ id: "call_b" });
      firstRequest.finish({ usage: { inputTokens: 123, outputTokens: 45 } });

      (await callB.started()).release("B");
      const run = await callA.started();
      expect(run.arguments).toEqual({ city: "Oslo", ticket: callA.ticket });
      run.release("A");

      const secondRequest = await model.nextRequest();
      const signatureFields = format === "openai-chat" ? {} : { signature: "sig-1" };
      // Gemini streams the signature as a separate part, which its client sends back separately.
      const reasoning =
        format === "gemini" && stream
          ? [{ text: "let me think" }, { text: "", ...signatureFields }]
          : [{ text: "let me think", ...signatureFields }];
      expect(secondRequest.items).toMatchObject([
        { type: "system", text: "be brief" },
        { type: "user_text", text: "go" },
        // OpenAI's Chat Completions API has no reasoning field, so its client drops reasoning.
        ...(name === "openai chat" ? [] : reasoning.map((item) => ({ type: "reasoning", ...item }))),
        { type: "assistant_text", text: "On it 🙂" },
        {
          type: "tool_call",
          id: callA.id,
          name: "mcp__work__scripted_tool",
          arguments: JSON.stringify({ city: "Oslo", ticket: callA.ticket }),
        },
        { type: "tool_call", id: "call_b" },
        { type: "tool_result", id: callA.id, text: "A" },
        { type: "tool_result", id: "call_b", text: "B" },
        { type: "user_text", text: "steer" },
      ]);
      expect(findPairingFaults(secondRequest.items)).toEqual([]);
      secondRequest.reply("Done");

      expect(await steps).toMatchObject([
        { finishReason: "tool-calls", usage: { inputTokens: 123, outputTokens: 45 } },
        { finishReason: "stop", text: "Done" },
      ]);
    },
  );

  test("parses files with their media type and bytes", async () => {
    const { model, settings } = await setUp();
    model.respondWith((request) => request.reply());
    const data = Buffer.from([0, 255, 1, 254]);
    const files = ["image/png", "application/pdf"].map((mediaType) => ({
      type: "file" as const,
      mediaType,
      data,
    }));
    await generateText({
      ...settings,
      messages: [{ role: "user", content: [...files, { type: "text", text: "see" }] }],
    });
    expect(model.requests[0]?.items).toMatchObject([
      { type: "user_file", mediaType: "image/png", data, message: 0 },
      { type: "user_file", mediaType: "application/pdf", data, message: 0 },
      { type: "user_text", text: "see", message: 0 },
    ]);
  });

  test("holds a response mid-stream and detects a client disconnect", async () => {
    const { request, readUntil, abort } = await openStream();
    request.text("half");
    expect(await readUntil("text-delta")).toMatchObject({ text: "half" });
    expect(request).toMatchObject({ state: "streaming", accepted: true, status: 200, hasHungUp: false });
    abort.abort();
    await request.hungUp;
    request.reply("too late");
    expect(request).toMatchObject({ state: "hung_up", hasHungUp: true });
  });

  test("toolCall with partial sends half of the arguments until complete()", async () => {
    const { request, readUntil, seen } = await openStream();
    const call = request.toolCall({ partial: true });
    const fullArguments = JSON.stringify({ ticket: call.ticket });
    // Gemini sends nothing until the call is complete.
    if (format !== "gemini") {
      expect(await readUntil("tool-input-delta")).toMatchObject({
        delta: fullArguments.slice(0, fullArguments.length / 2),
      });
    }
    expect(seen).not.toContain("tool-call");
    call.complete();
    request.finish();
    expect(await readUntil("tool-call")).toMatchObject({ input: { ticket: call.ticket } });
  });

  test("the option truncated reports the finish reason length", async () => {
    const { request, readUntil } = await openStream();
    request.reply("cut sho", { truncated: true });
    expect(await readUntil("finish")).toMatchObject({ finishReason: "length" });
  });

  test.each([400, 401, 429, 500, 529])(
    "fail(%i) sends an error body that the client parses",
    async (status) => {
      const { model, settings } = await setUp();
      model.respondWith((request) => request.fail(status, { message: "request failed", retryAfter: 1.5 }));
      const error = await generateText({ ...settings, prompt: "go" }).catch((thrown) => thrown);
      expect(APICallError.isInstance(error)).toBe(true);
      expect(error).toMatchObject({
        statusCode: status,
        message: "request failed",
        isRetryable: status >= 429,
        responseHeaders: { "retry-after": "2", "retry-after-ms": "1500" },
      });
      expect(model.requests).toMatchObject([{ state: "failed", status, accepted: false }]);
      expect(model.refusals).toEqual([]);
    },
  );

  test("failInStream sends an error frame", async () => {
    const { request, readUntil } = await openStream();
    request.text("half").failInStream("stream failed");
    expect(await readUntil("error")).toMatchObject({ error: { message: "stream failed" } });
  });

  test("break() destroys the connection", async () => {
    const { request, readUntil } = await openStream();
    request.text("half");
    await readUntil("text-delta");
    request.break();
    await expect(readUntil("finish")).rejects.toThrow(/terminated|Failed to process/);
    expect(request).toMatchObject({ state: "broken", hasHungUp: false });
  });
});

test.each([
  ["messages", { max_tokens: 1, messages: [{ role: "user", content: "go" }] }, "message_stop"],
  ["chat/completions", { messages: [{ role: "user", content: "go" }] }, "[DONE]"],
  ["responses", { input: "go" }, "response.completed"],
])("endEarly ends a /%s response without its last frame", async (path, body, lastFrame) => {
  const { provider, model } = await startProvider();
  async function readStreamedBody(end: (request: ModelRequest) => void) {
    model.respondWith((request) => end(request.text("half")));
    return (
      await postJson(`${provider.modelUrl}/${path}?beta=true`, { model: "m", stream: true, ...body })
    ).text();
  }
  expect(await readStreamedBody((request) => request.finish())).toContain(lastFrame);
  const truncatedBody = await readStreamedBody((request) => request.endEarly());
  expect(truncatedBody).toContain("half");
  expect(truncatedBody).not.toContain(lastFrame);
});

test("sends no response headers for a held request", async () => {
  const { provider, model } = await startProvider();
  const response = sendChatRequest(provider, "go");
  (await model.nextRequest()).break();
  await expect(response).rejects.toThrow("fetch failed");
});

test("detects a client disconnect while the request is held", async () => {
  const { provider, model } = await startProvider();
  const abortController = new AbortController();
  sendChatRequest(provider, "go", abortController.signal);
  const request = await model.nextRequest();
  abortController.abort();
  await request.waitForHangUp();
  request.accept();
  expect(request).toMatchObject({ accepted: false, status: undefined });
});

test("detects a disconnect in the event loop iteration that reads it", async () => {
  const { provider, model } = await startProvider();
  const clientRequest = httpRequest(`${provider.modelUrl}/responses`, { method: "POST" }).on(
    "error",
    () => {},
  );
  clientRequest.end(JSON.stringify({ model: "m", input: "go" }));
  const request = await model.nextRequest();
  await setImmediate();
  clientRequest.socket?.destroy();
  await setImmediate();
  expect(request.hasHungUp).toBe(true);
});

test("invalid ModelRequest calls throw", async () => {
  const { provider, model } = await startProvider();
  const response = postJson(`${provider.modelUrl}/responses`, { model: "m", input: "go" });
  const request = await model.nextRequest();
  expect(() => request.toolCall()).toThrow("it offers no tools");
  expect(() => request.accept().fail(500)).toThrow("already accepted");
  request.finish();
  expect(() => request.text("more")).toThrow('its state is "finished"');
  await expect(request.waitForHangUp()).rejects.toThrow("did not disconnect");
  await response;
});

test("a tool call includes the namespace of the offered tool", async () => {
  const { provider, model } = await startProvider();
  model.respondWith((request) => {
    request.toolCall({ name: request.tools[1], arguments: "{broken" });
    request.finish();
  });
  const tools = [
    { type: "web_search" },
    { type: "namespace", name: "mcp__other", tools: [{ name: "scripted_tool" }] },
    { type: "namespace", name: "mcp__work", tools: [{ name: "scripted_tool" }] },
  ];
  const response = await postJson(`${provider.modelUrl}/responses`, { model: "m", input: "go", tools });
  expect(await response.json()).toMatchObject({
    output: [{ type: "function_call", namespace: "mcp__work", name: "scripted_tool", arguments: "{broken" }],
  });
});

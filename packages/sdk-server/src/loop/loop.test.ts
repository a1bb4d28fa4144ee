import { MessageState, Mode, StepOutcome, Timing, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { describe, expect, it } from "vitest";
import { createFilePart, createTextPart } from "../testing/test-host.js";
import { callTools, formatRequest, models, startLoop } from "./testing/loop-host.js";

describe.each(Object.entries(models))("on %s", (name, createModel) => {
  const startWithModel = (options) => startLoop({ model: createModel, ...options });

  it("runs tool calls concurrently, and sends steers after all their results", async () => {
    const { host, model } = await startWithModel();
    await host.send("open");
    const toolRuns = await Promise.all((await callTools(model, {}, {})).map((call) => call.started()));
    await host.send("first");
    toolRuns[1].release("two");
    await host.send("second");
    toolRuns[0].release("one");

    const request = await model.nextRequest();
    expect(formatRequest(request).slice(3)).toEqual([
      "tool_result: one",
      "tool_result: two",
      "user_text: first",
      "user_text: second",
    ]);
    expect(await host.describeQueue()).toEqual(["first PROCESSING", "second PROCESSING"]);
    request.text("Done.");
    request.finish({ usage: { inputTokens: 7, outputTokens: 3 } });
    expect((await host.waitForEvent("stepEnded", 2)).usage).toMatchObject({
      inputTokens: 7,
      outputTokens: 3,
    });
    expect(await host.getMessage("second")).toMatchObject({
      state: MessageState.DELIVERED,
      step: 2,
      sender: "owner",
    });
  });

  it("aborts the stream for a NOW steer, keeps the partial text and discards a partial tool call", async () => {
    const { host, model } = await startWithModel();
    await host.send("open");
    const firstRequest = await model.nextRequest();
    firstRequest.text("So far");
    firstRequest.toolCall({ partial: true });
    await host.waitForEvent("textDelta");
    await host.send("now", { timing: Timing.NOW });
    await firstRequest.waitForHangUp();
    expect(formatRequest(await model.nextRequest())).toEqual([
      "user_text: open",
      "assistant_text: So far",
      "user_text: now",
    ]);
    expect(await host.waitForEvent("stepEnded")).toMatchObject({ outcome: StepOutcome.CUT });
    expect(model.toolRuns).toEqual([]);
  });

  it.each(["break", "endEarly", "failInStream"])(
    "retries after the stream fault %s, and discards the partial text and tool calls",
    async (fault) => {
      const { host, model } = await startWithModel();
      await host.send("open");
      const firstRequest = await model.nextRequest();
      firstRequest.text("Discarded");
      firstRequest.toolCall();
      await host.waitForEvent("textDelta");
      firstRequest[fault]();
      expect(formatRequest(await model.nextRequest())).toEqual(["user_text: open"]);
      expect(await host.waitForEvent("stepEnded")).toMatchObject({ outcome: StepOutcome.ABANDONED });
      expect(model.toolRuns).toEqual([]);
    },
  );

  it("replays reasoning with the provider's signature, which clients do not receive", async () => {
    const { host, model } = await startWithModel();
    await host.send("open");
    model.autoRelease();
    const firstRequest = await model.nextRequest();
    firstRequest.reasoning("Hmm.", "signed");
    firstRequest.toolCall();
    firstRequest.finish();
    const signature = name === "compatible" ? {} : { signature: "signed" };
    expect((await model.nextRequest()).items[1]).toMatchObject({
      type: "reasoning",
      text: "Hmm.",
      ...signature,
    });
    expect(JSON.stringify(await host.getSnapshot())).not.toContain("signed");
  });

  it("sends images, PDFs and text files", async () => {
    const { host, model } = await startWithModel();
    const createAttachment = (mediaType, content) =>
      createFilePart({ mediaType, name: "a", data: Buffer.from(content) });
    await host.send("m", {
      content: [
        createAttachment("IMAGE/PNG", "png"),
        createTextPart("and"),
        createAttachment("application/pdf", "pdf"),
        createAttachment("text/csv; charset=utf-8", "\ufeffé,1"),
      ],
    });
    const { items } = await model.nextRequest();
    expect(items.map((item) => item.text ?? `${item.mediaType} ${Buffer.from(item.data)}`)).toEqual([
      "image/png png",
      "and",
      "application/pdf pdf",
      'The attached file "a" reads:\né,1',
    ]);
  });

  it("fails a message that the provider refuses, and omits it from later requests", async () => {
    const { host, model } = await startWithModel();
    await host.send("poison");
    (await model.nextRequest()).fail(400, { message: "Invalid content." });
    expect((await host.waitForEvent("turnEnded")).failure.message).toContain("Invalid content.");
    expect(await host.getMessage("poison")).toMatchObject({
      state: MessageState.FAILED,
      reason: "provider_refused",
      mayHaveBeenSeen: false,
    });
    await host.send("good");
    expect(formatRequest(await model.nextRequest())).toEqual(["user_text: good"]);
  });
});

describe("retries", () => {
  it("honor Retry-After, and include a steer that arrived before the retry", async () => {
    const { host, model } = await startLoop();
    await host.send("open");
    const firstRequest = await model.nextRequest();
    await host.send("steer");
    firstRequest.fail(429, { retryAfter: 1 });
    const secondRequest = await model.nextRequest();
    expect(secondRequest.arrivedAt - firstRequest.endedAt).toBeGreaterThan(990);
    expect(formatRequest(secondRequest)).toEqual(["user_text: open", "user_text: steer"]);
    expect(JSON.parse((await host.waitForEvent("custom")).json)).toMatchObject({ attempt: 1, delayMs: 1000 });
  });

  it.each([
    [0, 3],
    [3600, 1],
  ])(
    "with Retry-After %i stop after %i requests, and hold all messages",
    async (retryAfter, requestCount) => {
      const { host, model } = await startLoop({ maxRetries: 2 });
      await host.send("open");
      await host.send("queued", { mode: Mode.QUEUE });
      model.respondWith((request) => request.fail(429, { retryAfter }));
      expect(await host.waitForEvent("turnEnded")).toMatchObject({
        failure: { code: "provider_unavailable", retryable: true },
      });
      expect(model.requests).toHaveLength(requestCount);
      expect(await host.describeQueue()).toEqual(["open HELD", "queued HELD"]);
      expect((await host.getMessage("open")).mayHaveBeenSeen).toBe(false);
    },
  );

  it("set mayHaveBeenSeen if an earlier attempt lost its connection", async () => {
    const { host, model } = await startLoop({ maxRetries: 1 });
    await host.send("open");
    (await model.nextRequest()).break();
    (await model.nextRequest()).fail(429);
    await host.waitForEvent("turnEnded");
    expect(await host.getMessage("open")).toMatchObject({ state: MessageState.HELD, mayHaveBeenSeen: true });
  });

  it("omit the provider's 401 message, which can contain the API key", async () => {
    const { host, model } = await startLoop();
    await host.send("open");
    (await model.nextRequest()).fail(401, { message: "Incorrect API key: sk-123" });
    expect(JSON.stringify([await host.waitForEvent("turnEnded"), host.logs])).not.toContain("sk-123");
  });
});

it("aborts a request that has no response yet for a NOW steer, and resends it with the steer", async () => {
  const { host, model } = await startLoop();
  await host.send("open");
  const firstRequest = await model.nextRequest();
  await host.send("now", { timing: Timing.NOW });
  await firstRequest.waitForHangUp();
  expect(formatRequest(await model.nextRequest())).toEqual(["user_text: open", "user_text: now"]);
});

it("cancels a running tool on an interrupt, and sends its result in the next turn", async () => {
  const { host, model } = await startLoop();
  await host.send("open");
  const run = await (await callTools(model, {}))[0].started();
  await host.send("instead", { mode: Mode.INTERRUPT });
  await run.waitForCancel();
  expect(formatRequest(await model.nextRequest()).slice(2)).toEqual([
    expect.stringContaining("cancelled"),
    "user_text: instead",
  ]);
  expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.CANCELLED });
});

it("ends the turn at maxSteps, and runs the waiting steer in a new turn", async () => {
  const { host, model } = await startLoop({ agent: { maxSteps: 1 } });
  await host.send("open");
  const run = await (await callTools(model, {}))[0].started();
  await host.send("steer");
  run.release("out");
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.LIMIT });
  expect((await model.nextRequest()).userTexts).toEqual(["open", "steer"]);
});

it("completes a turn whose response is blank, and omits the blank text from later requests", async () => {
  const { host, model } = await startLoop({ model: models.anthropic });
  await host.send("open");
  (await model.nextRequest()).reply(" \n");
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.COMPLETED });
  await host.send("next");
  expect(formatRequest(await model.nextRequest())).toEqual(["user_text: open", "user_text: next"]);
});

it("inserts an assistant message between tool results and a steer for Mistral, in the request only", async () => {
  const { host, model } = await startLoop({
    model: (url) => models.compatible(url, "mistral-small"),
    instructions: "Be brief.",
  });
  await host.send("open");
  const run = await (await callTools(model, {}))[0].started();
  await host.send("steer");
  run.release("out");
  expect((await model.nextRequest()).items.map(({ type }) => type)).toEqual([
    "system",
    "user_text",
    "tool_call",
    "tool_result",
    "assistant_text",
    "user_text",
  ]);
  expect(JSON.stringify(await host.getSnapshot())).not.toContain("I have the results");
});

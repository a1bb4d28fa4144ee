import { MessageState, Mode, ToolOutcome } from "@midturn/protocol";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import {
  completeExchange,
  createConversationHarness,
  startConversationHost,
} from "../testing/conversation-host.js";
import { createTextPart, getRefusal } from "../testing/test-host.js";

const sessionId = "s";
const toolCall = { type: "toolCall", id: "c", name: "ask", arguments: "{}" };
const getIds = (messages) => messages.map(({ id }) => id);

async function startTurnInTool(host) {
  await host.send("a");
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit({ type: "stepStarted" }, toolCall);
  return turn;
}

describe("options", () => {
  it("are passed to onInput and the harness, and persist across a restart and an edit", async () => {
    const onInput = vi.fn();
    const host = await startConversationHost({ onInput });
    await host.send("a", { options: { model: "large" } });
    await host.send("b", { metadata: { channel: "web" }, mode: Mode.QUEUE });
    const change = { case: "edit", value: { content: [createTextPart("edited")] } };
    await host.rpc.updateMessage({ sessionId, messageId: "b", requestId: "r", revision: 1, change });
    const defaultInput = { metadata: { channel: "web" }, options: { model: "small" } };
    expect(onInput.mock.calls.flat()).toMatchObject([
      { options: { model: "large" } },
      defaultInput,
      defaultInput,
    ]);

    const restartedHost = await host.restart();
    expect((await restartedHost.harness.next()).options).toEqual({ model: "large" });
    expect(await getRefusal(restartedHost.send("a", { options: { model: "small" } }))).toMatchObject({
      reason: "message_conflict",
    });
  });

  it("must be among the declared choices", async () => {
    const host = await startConversationHost();
    const { capabilities } = await host.getSnapshot();
    expect(capabilities.options).toMatchObject([{ name: "model", choices: ["small", "large"] }]);
    expect(capabilities.features).toEqual(expect.arrayContaining(["message_options", "collect"]));
    for (const options of [{ model: "huge" }, { effort: "high" }])
      expect(await getRefusal(host.send("a", { options }))).toMatchObject({ reason: "invalid_request" });
  });
});

describe("collectDebounceMs", () => {
  it("starts one turn for a burst after a restart, with no further call", async () => {
    vi.useFakeTimers({ toFake: ["Date"] });
    onTestFinished(() => void vi.useRealTimers());
    const host = await startConversationHost({
      agent: { collectDebounceMs: 50 },
      authorize: () => ["read", "send", "steer"],
    });
    for (const sender of ["ann", "bo", "cy"]) await host.as(sender).send(sender, { mode: Mode.COLLECT });
    const restartedHost = await host.restart();
    expect(await restartedHost.describeQueue()).toEqual(["ann QUEUED", "bo QUEUED", "cy QUEUED"]);

    vi.advanceTimersByTime(50);
    expect((await restartedHost.harness.next()).input.map(({ sender }) => sender)).toEqual([
      "ann",
      "bo",
      "cy",
    ]);
  });

  it("retries the start of the turn while the host is at maxTurns", async () => {
    const host = await startConversationHost({ agent: { collectDebounceMs: 1 }, limits: { maxTurns: 1 } });
    await host.rpc.createSession({ sessionId: "other" });
    await host.send("busy", { sessionId: "other" });
    const busyTurn = await host.harness.next();
    const transactSpy = vi.spyOn(host.store, "transact");
    await host.send("a", { mode: Mode.COLLECT });
    await vi.waitFor(() => expect(transactSpy.mock.settledResults[1]?.type).toBe("fulfilled"), 5000);
    expect(await host.describeQueue()).toEqual(["a QUEUED"]);

    await busyTurn.deliver();
    busyTurn.finish();
    expect(getIds((await host.harness.next()).input)).toEqual(["a"]);
  });
});

it("keeps a context message across a restart without starting a turn, and passes it to the next turn", async () => {
  const firstHost = await startConversationHost();
  await firstHost.send("webhook", { mode: Mode.CONTEXT });
  const host = await firstHost.restart();
  expect(await host.describeQueue()).toEqual(["webhook QUEUED"]);
  await host.send("a");
  expect(getIds((await host.harness.next()).input)).toEqual(["webhook", "a"]);
});

it("lets a sender with the steer permission steer another sender's turn, but not stop it", async () => {
  const authorize = ({ sender }) => (sender === "ann" ? ["read", "send", "steer"] : ["read", "send"]);
  const host = await startConversationHost({ authorize });
  const { turnId } = await startTurnInTool(host);
  expect((await host.as("ann").send("b", { mode: Mode.STEER })).state).toBe(MessageState.STEERING);
  expect((await host.as("bo").send("c", { mode: Mode.STEER })).fallbackReason).toBe("not_permitted");
  expect(await getRefusal(host.as("ann").rpc.stopTurn({ sessionId, turnId }))).toMatchObject({
    reason: "permission_denied",
  });
});

describe("input requests", () => {
  const schema = { type: "object", properties: { color: { enum: ["red", "blue"] } }, required: ["color"] };
  async function openRequest(requestSchema, options) {
    const host = await startConversationHost(options);
    const turn = await startTurnInTool(host);
    const result = turn.requestInput("c", {
      prompt: "Which color?",
      schema: requestSchema,
      state: "round 1",
    });
    const { id: inputId } = await host.waitForEvent("inputRequested");
    const answer = (fields, client = host) => client.rpc.answerInput({ sessionId, inputId, ...fields });
    return { host, result, answer };
  }

  it("refuse invalid answers, and accept only the first valid one", async () => {
    const { result, answer } = await openRequest(schema);
    for (const [fields, text] of [
      [{}, "must have either json or declined"],
      [{ json: "{" }, "json is not valid JSON"],
      [{ json: "{}" }, 'required property "color"'],
      [{ json: '{"color":"green"}' }, "at #/color"],
    ]) {
      expect(await getRefusal(answer(fields))).toMatchObject({
        reason: "invalid_request",
        errorMessage: expect.stringContaining(text),
      });
    }
    expect(await getRefusal(answer({ inputId: "unknown", json: "1" }))).toMatchObject({
      reason: "input_not_found",
    });
    for (const fields of [{ json: '{"color":"red"}' }, { json: "1" }, { declined: true }])
      expect((await answer(fields)).answer).toMatchObject({ json: '{"color":"red"}', actor: "owner" });
    expect(await result).toEqual({ type: "answered", value: { color: "red" } });
  });

  it("stay open across a restart, and resume with their state", async () => {
    const { host, answer } = await openRequest(schema);
    const restartedHost = await host.restart();
    const turn = await restartedHost.harness.next();
    expect(getIds(turn.resumedCalls)).toEqual(["c"]);
    const { result, ...request } = turn.resumeInput("c");
    expect(request).toEqual({ prompt: "Which color?", schema, state: "round 1" });
    await answer({ declined: true, note: "Later." }, restartedHost);
    expect(await result).toEqual({ type: "declined", note: "Later." });
  });

  it("abort validation on catastrophic regex backtracking, and rate-limit only that sender", async () => {
    const authorize = () => ["read", "approve", "control"];
    const { host, result, answer } = await openRequest({ type: "string", pattern: "^(a+)+$" }, { authorize });
    const slowAnswer = { json: `"${"a".repeat(64)}b"` };
    expect(await getRefusal(answer(slowAnswer, host.as("eve")))).toMatchObject({ reason: "limit_exceeded" });
    expect(await getRefusal(answer(slowAnswer, host.as("eve")))).toMatchObject({ reason: "rate_limited" });
    await answer({ json: '"aa"' });
    expect(await result).toEqual({ type: "answered", value: "aa" });
  });

  it("can only be declined if the schema has a remote $ref", async () => {
    const { answer } = await openRequest({ $ref: "https://example.invalid/schema.json" });
    expect((await getRefusal(answer({ json: "1" }))).errorMessage).toContain("Unresolved $ref");
    expect((await answer({ declined: true })).answer.declined).toBe(true);
  });
});

describe("requestTurn", () => {
  it("starts a turn with no input, after the session was unloaded and changed", async () => {
    vi.useFakeTimers({ toFake: ["setInterval", "clearInterval"] });
    onTestFinished(() => void vi.useRealTimers());
    const harness = createConversationHarness();
    const runSpy = vi.spyOn(harness, "run");
    const host = await startConversationHost({ harness });
    await completeExchange(host, "a");
    // Two sweeps unload an idle session.
    vi.advanceTimersByTime(2000);
    await completeExchange(host, "b");

    await runSpy.mock.calls[0][0].requestTurn();
    const turn = await host.harness.next();
    expect(turn.input).toEqual([]);
    expect(await Array.fromAsync(turn.history())).toHaveLength(6);
    expect((await host.getSnapshot()).turn).toMatchObject({ id: turn.turnId, messageIds: [] });
  });

  it("starts after the running turn ends, even across a restart", async () => {
    const firstHost = await startConversationHost();
    await (await startTurnInTool(firstHost)).requestTurn();
    const host = await firstHost.restart();
    const resumedTurn = await host.harness.next();
    resumedTurn.finish();
    const agentTurn = await host.harness.next();
    expect(agentTurn.input).toEqual([]);
    expect(agentTurn.turnId).not.toBe(resumedTurn.turnId);
  });
});

it("stores sources, files, data and structured output with the step, and streams progress", async () => {
  const host = await startConversationHost();
  const turn = await startTurnInTool(host);
  await expect(turn.emit({ type: "data", name: "n", value: 1n })).rejects.toThrow("JSON.stringify accepts");
  await turn.emit(
    { type: "source", id: "1", url: "https://example.com/" },
    { type: "file", file: { mediaType: "image/png", data: Uint8Array.of(7) } },
    { type: "data", name: "weather", value: { celsius: 20 } },
    { type: "toolProgress", callId: "c", progress: 1, total: 2 },
    { type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "", structuredOutput: [1] },
    { type: "stepEnded" },
  );

  const restartedHost = await host.restart();
  const { parts, results } = (await restartedHost.getSnapshot()).transcript[1].entry.value;
  const [, source, file, data] = parts.map(({ part }) => part.value);
  expect([source.url, data.json, results[0].structuredOutput]).toEqual([
    "https://example.com/",
    '{"celsius":20}',
    "[1]",
  ]);
  expect([...(await restartedHost.rpc.getFile({ sessionId, fileId: file.id })).data]).toEqual([7]);
  expect(await restartedHost.waitForEvent("toolProgress")).toMatchObject({
    callId: "c",
    progress: 1,
    total: 2,
  });
});

import { Receipt, StepOutcome, ToolOutcome, textOf } from "@midturn/protocol";
import { HarnessError } from "@midturn/sdk-server";
import { describe, expect, test } from "vitest";
import { createMockHarness } from "../../../sdk-server/src/testing/mock-harness.js";
import { createContainerHarness, createInvocationHandler } from "../container/index.js";
import { startHarnessHost } from "../stdio/testing/harness-host.js";
import { serveOnLoopback, startWorkerService } from "./testing/worker-service.js";

const capabilities = {
  receipt: Receipt.MODEL_REQUEST,
  features: ["reports_steps", "resumes_turns", "input_requests", "agent_turns", "context_messages"],
  options: { model: { choices: ["small", "large"] } },
};
const question = { prompt: "Which size?", schema: { type: "integer" }, state: "opaque" };
const toolCall = { type: "toolCall", id: "call", name: "ask", arguments: "{}" };

/** Each function starts a host that runs its turns on `remoteHarness` over HTTP. */
const hostStarters = {
  async worker(remoteHarness) {
    const { harness, startWorker } = await startWorkerService(remoteHarness.capabilities);
    return { ...(await startHarnessHost(harness)), worker: startWorker(remoteHarness), startWorker };
  },
  async container(remoteHarness) {
    const url = await serveOnLoopback(createInvocationHandler(remoteHarness));
    const callbackUrl = serveOnLoopback((request, response) => harness.handler(request, response));
    const harness = createContainerHarness({ url, callbackUrl, capabilities: remoteHarness.capabilities });
    return startHarnessHost(harness);
  },
};

async function startTurn(kind, messageFields) {
  const remoteHarness = createMockHarness(capabilities);
  const host = await hostStarters[kind](remoteHarness);
  await host.send("first", messageFields);
  const turn = await remoteHarness.next();
  await turn.emit({ type: "stepStarted" });
  await turn.deliver();
  return { host, remoteHarness, turn };
}

async function answerInput(host, occurrence, fields) {
  const { id: inputId } = await host.waitForEvent("inputRequested", occurrence);
  await host.rpc.answerInput({ sessionId: "s", inputId, ...fields });
}

const getLastStep = async (host) =>
  (await host.getSnapshot()).transcript.findLast(({ entry }) => entry.case === "step").entry.value;

describe.each(Object.keys(hostStarters))("%s", (kind) => {
  test("receives the options, and reports output parts, progress and the usage of a stopped step", async () => {
    const { host, turn } = await startTurn(kind, { options: { model: "large" } });
    expect(turn.options).toEqual({ model: "large" });
    await turn.emit(
      { type: "source", id: "source", url: "https://example.com/", title: "Example" },
      { type: "file", file: { mediaType: "image/png", data: Uint8Array.of(1, 2) } },
      { type: "data", name: "weather", value: { celsius: 7 } },
      toolCall,
      { ...toolCall, id: "stopped" },
      { type: "usage", usage: { inputTokens: 100, cachedInputTokens: 0 } },
      { type: "toolProgress", callId: "call", progress: 0, total: 2 },
      { type: "toolResult", callId: "call", outcome: ToolOutcome.OK, output: "7", structuredOutput: [7] },
    );
    await host.stopTurn();
    await host.waitForTurnEnd();

    expect(await host.waitForEvent("toolProgress")).toMatchObject({ progress: 0, total: 2 });
    const { parts, results, usage, outcome } = await getLastStep(host);
    const [source, file, data] = parts.map(({ part }) => part.value);
    expect([source.title, data.json, results[0].structuredOutput]).toEqual([
      "Example",
      '{"celsius":7}',
      "[7]",
    ]);
    expect([...(await host.rpc.getFile({ sessionId: "s", fileId: file.id })).data]).toEqual([1, 2]);
    expect([outcome, usage.inputTokens, usage.cachedInputTokens]).toEqual([StepOutcome.CUT, 100, 0]);
  });

  test("receives answered, declined and cancelled results for consecutive input requests of one call", async () => {
    const { host, turn } = await startTurn(kind);
    await turn.emit(toolCall);
    const answered = turn.requestInput("call", question);
    await answerInput(host, 1, { json: "0" });
    expect(await answered).toEqual({ type: "answered", value: 0 });

    const declined = turn.requestInput("call", { schema: {} });
    await answerInput(host, 2, { declined: true });
    expect(await declined).toEqual({ type: "declined", note: "" });

    const cancelled = turn.requestInput("call", question);
    await host.waitForEvent("inputRequested", 3);
    await host.stopTurn();
    expect(await cancelled).toEqual({ type: "cancelled" });
  });

  test("requests a turn after its run has ended, until the session is deleted", async () => {
    const { host, remoteHarness, turn } = await startTurn(kind);
    await turn.emit({ type: "stepEnded" });
    turn.finish();
    await host.waitForTurnEnd();

    await turn.requestTurn("The build has ended.");
    const agentTurn = await remoteHarness.next();
    expect([agentTurn.input.map(textOf), agentTurn.options]).toEqual([
      ["The build has ended."],
      { model: "small" },
    ]);
    await agentTurn.deliver();
    agentTurn.finish();
    expect(await host.waitForTurnEnd(2)).toBe("COMPLETED");

    await host.rpc.deleteSession({ sessionId: "s" });
    await expect(turn.requestTurn()).rejects.toThrow("session token is unknown");
  });

  test("has its failure text redacted and truncated", async () => {
    const { host, turn } = await startTurn(kind);
    turn.fail(
      new HarnessError("provider_refused", `Unknown key sk-${"x".repeat(20)}. ${"Details. ".repeat(500)}`),
    );
    const { failure } = await host.waitForEvent("turnEnded");
    expect(failure.message).toMatch(/^Unknown key \[redacted\]/);
    expect(failure.message).toHaveLength(1000);
  });
});

test("another worker resumes an open input request", async () => {
  const { host, remoteHarness, turn } = await startTurn("worker");
  await turn.emit(toolCall);
  // `requestInput` rejects if the worker stops before the host has responded.
  turn.requestInput("call", question).catch(() => {});
  await host.waitForEvent("inputRequested");
  await host.worker.stop();

  host.startWorker(remoteHarness);
  const { result, ...resumedQuestion } = (await remoteHarness.next()).resumeInput("call");
  expect(resumedQuestion).toEqual(question);
  await answerInput(host, 1, { json: "3" });
  expect(await result).toEqual({ type: "answered", value: 3 });
});

test("a worker is rejected if it lacks a declared choice of an option", async () => {
  const { startWorker } = await startWorkerService({ options: capabilities.options });
  const { stopped } = startWorker({ capabilities: { options: { model: { choices: ["small"] } } } });
  await expect(stopped).rejects.toThrow("lacks: option model=large.");
});

test("a container without a callback reads its own compaction and tool image in its history", async () => {
  const remoteHarness = createMockHarness({ features: ["compaction", "rewind", "context_messages"] });
  const host = await hostStarters.container(remoteHarness);
  await host.send("first");
  const turn = await remoteHarness.next();
  const files = [{ mediaType: "image/png", data: Uint8Array.of(1, 2) }];
  await turn.emit(
    { type: "contextCompacted", summary: "Summary." },
    { type: "stepStarted" },
    toolCall,
    { type: "toolResult", callId: "call", outcome: ToolOutcome.OK, output: "", files },
    { type: "stepEnded" },
  );

  const entries = (await Array.fromAsync(turn.history())).map(({ entry }) => entry);
  expect(entries.map((entry) => entry.case)).toEqual(["contextCompacted", "step"]);
  expect(await turn.file(entries[1].value.results[0].files[0].id)).toEqual(files[0].data);
  await expect(turn.requestTurn()).rejects.toThrow("has no callback");
});

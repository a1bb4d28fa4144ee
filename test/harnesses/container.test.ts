import { once } from "node:events";
import { json } from "node:stream/consumers";
import { setImmediate } from "node:timers/promises";
import { MessageState, TurnEndReason } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import { startMidturnHost } from "../testing/serve.js";
import { callWorkerService, createSessionOnHost, getStepTexts, startHttpServer } from "./testing/remote.js";

describe("a container that uses only HTTP and JSON", () => {
  async function startSession(fields = {}) {
    const { server, url } = await startHttpServer();
    // The server can then still write after the host has half-closed the connection.
    server.httpAllowHalfOpen = true;
    const session = await createSessionOnHost(
      await startMidturnHost({ config: { agents: { main: { harness: "container", url, ...fields } } } }),
    );

    async function waitForInvocation() {
      const [request, response] = await once(server, "request");
      const send = (...events) =>
        response.write(events.map((event) => `data: ${JSON.stringify(event)}\r\n\r\n`).join(""));
      return { ...(await json(request)), response, send };
    }
    return { server, session, waitForInvocation };
  }

  it("reports a steer's fallback reason, and receives the history with each turn", async () => {
    const { session, waitForInvocation } = await startSession();
    const firstMessage = session.send("open");
    const firstInvocation = await waitForInvocation();
    expect([firstInvocation.prompt, firstInvocation.callback]).toEqual(["open", undefined]);
    expect(await session.send("steer", { mode: "steer" }).acknowledged()).toMatchObject({
      fallbackReason: "steering_unsupported",
    });
    const secondInvocation = waitForInvocation();
    firstInvocation.send({ text: "Hello." }, { outcome: {} });
    expect(await firstMessage.answer()).toBe("Hello.");
    expect(await secondInvocation).toMatchObject({
      prompt: "steer",
      history: [
        { transcript: { message: { content: [{ text: "open" }] } } },
        { transcript: { step: { parts: [{ text: "Hello." }] } } },
        {},
      ],
    });
  });

  it("reports a compaction, a finish reason, usage and an overflow without a callback", async () => {
    const { session, waitForInvocation } = await startSession({ capabilities: { features: ["compaction"] } });
    session.send("open");
    const { callback, send } = await waitForInvocation();
    expect(callback).toBeUndefined();
    const oversized = session.send("oversized");
    await oversized.acknowledged();
    const secondInvocation = waitForInvocation();
    const usage = {
      inputTokens: 100,
      outputTokens: 20,
      cachedInputTokens: 0,
      reasoningTokens: 7,
      model: "m",
    };
    send(
      { report: { contextCompacted: { summary: "Summary.", usage } } },
      { text: "Half" },
      { report: { stepEnded: { finishReason: "length", usage } } },
      { outcome: {} },
    );
    const { history, send: sendSecond } = await secondInvocation;
    const entries = Object.assign({}, ...history.map(({ transcript }) => transcript));
    expect([entries.contextCompacted.summary, entries.step.finishReason]).toEqual(["Summary.", "length"]);
    expect([entries.contextCompacted.usage, entries.step.usage]).toEqual([usage, usage]);
    expect((await session.get()).transcript.at(-1).entry.value.reason).toBe(TurnEndReason.LIMIT);

    sendSecond({ outcome: { failure: { code: "context_overflow", message: "Too large." } } });
    await expect(oversized.delivered()).rejects.toMatchObject({
      userMessage: {
        state: MessageState.FAILED,
        failure: { code: "context_overflow", message: "Too large." },
      },
    });
  });

  it("takes steers through the callback, with a token that expires with the turn", async () => {
    const { session, waitForInvocation } = await startSession({ capabilities: { steering: "emulated" } });
    session.send("open");
    const { callback, send } = await waitForInvocation();
    const steer = session.send("steer", { mode: "steer" });
    await steer.acknowledged();
    const takeSteers = (sequence) =>
      callWorkerService(callback.url, "Act", callback.lease.token, { sequence, take: true });
    for (const sequence of [1, 1])
      expect(await (await takeSteers(sequence)).json()).toMatchObject({
        taken: [{ content: [{ text: "steer" }] }],
      });
    send({ text: "Steered." }, { outcome: {} });
    expect(await steer.answer()).toBe("Steered.");
    expect((await takeSteers(2)).status).toBe(401);
  });

  it("receives a stop as a half-close, and its turn lasts until it closes the connection", async () => {
    const { session, waitForInvocation } = await startSession();
    const firstMessage = session.send("open");
    const { response, send } = await waitForInvocation();
    const disconnected = once(response.socket, "end");
    await session.stop({ turnId: (await firstMessage.acknowledged()).turnId });
    await disconnected;
    send({ text: "Final output." });
    response.end();
    await expect(firstMessage.delivered()).rejects.toThrow();
    expect(await getStepTexts(session)).toEqual(["Final output."]);
  });

  it("keeps everything that it reported before its connection closed", async () => {
    const { session, waitForInvocation } = await startSession();
    const firstMessage = session.send("open");
    const { response, send } = await waitForInvocation();
    // The host waits for the commit of each report, so the connection closes before it has read most of them.
    for (let count = 0; count < 50; count++) {
      send({ report: { saved: `${count}` } }, { text: "." });
      await setImmediate();
    }
    response.socket.end();
    await expect(firstMessage.delivered()).rejects.toThrow();
    expect(await getStepTexts(session)).toEqual([".".repeat(50)]);
  });

  it("that is unreachable leaves the turn's input HELD", async () => {
    const { server, session } = await startSession();
    await once(server.close(), "close");
    await expect(session.send("open").delivered()).rejects.toMatchObject({
      userMessage: {
        state: MessageState.HELD,
        failure: { message: expect.stringContaining("ECONNREFUSED") },
      },
    });
  });

  it.each([
    [
      "ends its response without an outcome",
      ({ response, send }) => send({ text: "Half" }) && response.end(),
      MessageState.UNCONFIRMED,
    ],
    ["is overloaded", ({ response }) => response.writeHead(503).end(), MessageState.HELD],
    ["rejects the request", ({ response }) => response.writeHead(400).end(), MessageState.FAILED],
  ])("that %s never counts as delivery", async (_, respond, state) => {
    const { session, waitForInvocation } = await startSession();
    const message = session.send("open");
    respond(await waitForInvocation());
    await expect(message.delivered()).rejects.toMatchObject({ userMessage: { state } });
  });
});

import { on } from "node:events";
import { json } from "node:stream/consumers";
import { MessageState, TurnEndReason } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import { encodeEvent } from "../../packages/cli/src/certify/remote/agentcore-mock.js";
import { startMidturnHost } from "../testing/serve.js";
import { createSessionOnHost, startHttpServer } from "./testing/remote.js";

describe("agentcore", () => {
  async function startSession() {
    const { server, url: endpoint } = await startHttpServer();
    const harnessArn = "arn:aws:bedrock-agentcore:us-east-1:000000000000:harness/test";
    const host = await startMidturnHost({
      config: { agents: { managed: { harness: "agentcore", harnessArn, endpoint } } },
      env: { AWS_ACCESS_KEY_ID: "dummy", AWS_SECRET_ACCESS_KEY: "dummy", AWS_EC2_METADATA_DISABLED: "true" },
    });
    const requests = on(server, "request");

    async function waitForInvocation() {
      const [request, response] = (await requests.next()).value;
      const respond = (...events) =>
        response
          .writeHead(200, { "content-type": "application/vnd.amazon.eventstream" })
          .end(Buffer.concat([{ messageStart: { role: "assistant" } }, ...events].map(encodeEvent)));
      return { ...(await json(request)), respond, response };
    }
    return { session: await createSessionOnHost(host), waitForInvocation };
  }

  it("sends new call ids for tool calls and results that the service may already have received", async () => {
    const { session, waitForInvocation } = await startSession();
    const getCallIds = ({ messages }) => JSON.stringify(messages).match(/(?<="toolUseId":")[^"]+/g);
    session.send("open");
    (await waitForInvocation()).respond(
      {
        contentBlockStart: { contentBlockIndex: 0, start: { toolUse: { toolUseId: "call", name: "tool" } } },
      },
      { messageStop: { stopReason: "tool_use" } },
    );
    expect(getCallIds(await waitForInvocation())).toEqual(["call", "call"]);

    session.send("instead", { mode: "interrupt" });
    const [toolUseId, toolResultId] = getCallIds(await waitForInvocation());
    expect(toolUseId).not.toBe("call");
    expect(toolResultId).toBe(toolUseId);
  });

  it("sanitizes an invalid tool name from the model in the next request", async () => {
    const { session, waitForInvocation } = await startSession();
    session.send("open");
    const toolUse = { toolUseId: "call", name: "orders.lookup" };
    (await waitForInvocation()).respond(
      { contentBlockStart: { contentBlockIndex: 0, start: { toolUse } } },
      { messageStop: { stopReason: "tool_use" } },
    );
    expect((await waitForInvocation()).messages).toMatchObject([
      { content: [{ toolUse: { name: "orders_lookup" } }] },
      { content: [{ toolResult: { status: "error" } }] },
    ]);
  });

  it("redacts and truncates a start error, and reports no receipt for a message without output", async () => {
    const { session, waitForInvocation } = await startSession();
    const denied = session.send("denied");
    (await waitForInvocation()).response
      .writeHead(403, { "x-amzn-errortype": "AccessDeniedException" })
      .end(JSON.stringify({ message: `Key AKIA${"X".repeat(16)} is denied. ${"Details. ".repeat(500)}` }));
    const { failure } = (await denied.delivered().catch((error) => error)).userMessage;
    expect(failure.message).toContain("Key [redacted] is denied.");
    expect(failure.message.length).toBeLessThan(1100);

    const unanswered = session.send("unanswered");
    (await waitForInvocation()).respond();
    await expect(unanswered.delivered()).rejects.toMatchObject({
      userMessage: { state: MessageState.UNCONFIRMED },
    });
  });

  it("reports each stop reason and its usage, and never completes a truncated or filtered answer", async () => {
    const { session, waitForInvocation } = await startSession();
    const usage = {
      inputTokens: 60,
      outputTokens: 20,
      totalTokens: 120,
      cacheReadInputTokens: 30,
      cacheWriteInputTokens: 10,
    };
    for (const [stopReason, finishReason, reason, code] of [
      ["end_turn", "stop", "COMPLETED"],
      ["max_tokens", "length", "LIMIT"],
      ["max_output_tokens_exceeded", "length", "LIMIT"],
      ["model_context_window_exceeded", "length", "LIMIT"],
      ["content_filtered", "content_filter", "FAILED", "content_filtered"],
    ]) {
      const answer = session.send(stopReason).answer();
      (await waitForInvocation()).respond(
        { contentBlockDelta: { contentBlockIndex: 0, delta: { text: "Half" } } },
        { messageStop: { stopReason } },
        { metadata: { usage } },
      );
      await Promise.allSettled([answer]);
      const [step, ended] = (await session.get()).transcript.slice(-2).map(({ entry }) => entry.value);
      expect([TurnEndReason[ended.reason], ended.failure?.code]).toEqual([reason, code]);
      expect(step).toMatchObject({
        finishReason,
        usage: { inputTokens: 100, outputTokens: 20, cachedInputTokens: 30, cacheWriteTokens: 10 },
      });
    }

    const oversized = session.send("oversized");
    (await waitForInvocation()).response
      .writeHead(400, { "x-amzn-errortype": "ValidationException" })
      .end(JSON.stringify({ message: "Input is too long for requested model." }));
    await expect(oversized.delivered()).rejects.toMatchObject({
      userMessage: { failure: { code: "context_overflow" } },
    });
  });

  it("ends a turn with LIMIT at the service's iteration limit, and runs the next queued message", async () => {
    const { session, waitForInvocation } = await startSession();
    session.send("open");
    await session.send("queued").acknowledged();
    (await waitForInvocation()).respond({ messageStop: { stopReason: "max_iterations_exceeded" } });
    expect((await waitForInvocation()).messages).toEqual([{ role: "user", content: [{ text: "queued" }] }]);
    expect((await session.get()).transcript.at(-1).entry.value.reason).toBe(TurnEndReason.LIMIT);
  });
});

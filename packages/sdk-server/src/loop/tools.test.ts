import { fileURLToPath } from "node:url";
import { MessageState, Timing, ToolOutcome } from "@midturn/protocol";
import { tool } from "ai";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { z } from "zod";
import { createGate } from "../testing/gate.js";
import { callTools, formatRequest, startLoop } from "./testing/loop-host.js";

const getResultTexts = (request) =>
  request.items.filter(({ type }) => type === "tool_result").map(({ text }) => text);
const createCall = (name, input = {}) => ({
  name,
  arguments: typeof input === "string" ? input : JSON.stringify(input),
});

describe("a code tool", () => {
  const createAddToolOptions = (execute, fields = { needsApproval: false }) => ({
    mcpServers: {},
    tools: { add: tool({ inputSchema: z.object({ a: z.number() }), execute, ...fields }) },
  });

  it("receives validated input and the sender, and its errors are returned to the model", async () => {
    const execute = vi.fn(({ a }, { context }) =>
      a < 0 ? Promise.reject(new Error("Negative.")) : { sum: a + 1, for: context.sender },
    );
    const { host, model } = await startLoop(createAddToolOptions(execute));
    await host.send("open");
    await callTools(
      model,
      createCall("add", { a: 1 }),
      createCall("add", { a: -1 }),
      createCall("add", { a: "x" }),
      createCall("add", "[1]"),
      createCall("other"),
    );
    expect(getResultTexts(await model.nextRequest())).toEqual([
      '{"sum":2,"for":"owner"}',
      "Negative.",
      expect.stringContaining("invalid"),
      "The arguments are not a JSON object.",
      'There is no tool named "other".',
    ]);
    expect(execute).toHaveBeenCalledTimes(2);
  });

  it("requires approval by default, and a text message does not approve it", async () => {
    const execute = vi.fn(() => "ran");
    const { host, model } = await startLoop(createAddToolOptions(execute, {}));
    await host.send("open");
    await callTools(model, createCall("add", { a: 1 }), createCall("add", { a: 2 }));
    const approvals = [
      await host.waitForEvent("approvalRequested"),
      await host.waitForEvent("approvalRequested", 2),
    ];
    expect(await host.send("yes", { timing: Timing.NOW })).toMatchObject({ state: MessageState.STEERING });
    expect(execute).not.toHaveBeenCalled();

    const answerApproval = async (index, approved, note) =>
      (await host.rpc.answerApproval({ sessionId: "s", approvalId: approvals[index].id, approved, note }))
        .answer;
    await answerApproval(0, false, "Too risky.");
    expect(await answerApproval(0, true)).toMatchObject({ approved: false, actor: "owner" });
    await answerApproval(1, true);
    expect(formatRequest(await model.nextRequest()).slice(3)).toEqual([
      expect.stringContaining("Too risky."),
      "tool_result: ran",
      "user_text: yes",
    ]);
    expect(execute).toHaveBeenCalledTimes(1);
  });

  it("has its result stored if it completes after StopTurn", async () => {
    const [startedGate, resultGate] = [createGate(), createGate()];
    const { host, model } = await startLoop(
      createAddToolOptions(() => startedGate.open() ?? resultGate.opened),
    );
    const { turnId } = await host.send("open");
    await callTools(model, createCall("add", { a: 1 }));
    await startedGate.opened;
    await host.rpc.stopTurn({ sessionId: "s", turnId });
    expect((await host.getSnapshot()).turn).toBeDefined();
    resultGate.open("really done");
    expect(await host.waitForEvent("toolResult")).toMatchObject({
      outcome: ToolOutcome.OK,
      output: "really done",
    });
  });

  it("has its output truncated to 200,000 characters, with a marker", async () => {
    const { host, model } = await startLoop(createAddToolOptions(() => "x".repeat(200_005)));
    await host.send("open");
    await callTools(model, createCall("add", { a: 1 }));
    expect(getResultTexts(await model.nextRequest())[0].slice(199_999)).toBe(
      "x\n[5 more characters were truncated.]",
    );
  });
});

describe("a stdio MCP server", () => {
  const serverPath = fileURLToPath(new URL("testing/stdio-server.js", import.meta.url));
  const server = {
    command: process.execPath,
    args: [serverPath],
    env: { CONFIGURED: "yes" },
    approval: "never",
  };

  it("inherits no secrets, is restarted after it exits, and is terminated when the host closes", async () => {
    vi.stubEnv("HOST_SECRET", "key");
    onTestFinished(() => vi.unstubAllEnvs());
    const { host, model } = await startLoop({ mcpServers: { local: server } });
    await host.send("open");
    await callTools(model, createCall("exit"));
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.UNKNOWN });
    await callTools(model, createCall("process_info"));
    const { pid, env } = JSON.parse((await host.waitForEvent("toolResult", 2)).output);
    expect([env.CONFIGURED, env.HOST_SECRET]).toEqual(["yes", undefined]);
    await host.close();
    expect(() => process.kill(pid, 0)).toThrow("ESRCH");
  });

  it("prefixes its name to a tool name only on a collision", async () => {
    const { host, model } = await startLoop({ mcpServers: { one: server, two: server } });
    await host.send("open");
    expect((await model.nextRequest()).tools).toEqual([
      "process_info",
      "exit",
      "two_process_info",
      "two_exit",
    ]);
  });

  it("fails the message, with the cause, if it is required and cannot be spawned", async () => {
    const { host, model } = await startLoop({
      mcpServers: { local: { command: "/no/such/program", required: true } },
    });
    await host.send("open");
    expect((await host.waitForEvent("turnEnded")).failure.message).toMatch(/"local".*ENOENT/);
    expect(await host.getMessage("open")).toMatchObject({
      state: MessageState.FAILED,
      reason: "queued_message_replay_failed",
    });
    expect(model.requests).toEqual([]);
  });
});

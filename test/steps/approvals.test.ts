import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { ToolOutcome } from "@midturn/protocol";
import { openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { tool as aiTool, ToolLoopAgent } from "ai";
import { createAgent, createMiddleware, tool } from "langchain";
import { describe, expect, it, vi } from "vitest";
import { z } from "zod";
import {
  answerApproval,
  callTools,
  createChatModel,
  createModelOptions,
  createTemporaryDirectory,
  formatConversation,
  models,
  startAgent,
} from "./testing/agent-host.js";

const schema = z.object({ path: z.string() });
const modelCall = { name: "list", arguments: '{"path":"tmp"}' };
const mapTools = (createTool) => ["list", "remove"].map(createTool);

const createAiTools = (execute, fields) =>
  Object.fromEntries(
    mapTools((name) => [
      name,
      aiTool({ inputSchema: schema, execute: (input) => execute(name, input), ...fields }),
    ]),
  );

function createAiSdkHarness({ modelUrl }, execute, settings, toolFields) {
  const tools = createAiTools(execute, toolFields);
  return createAiSdk({
    agent: new ToolLoopAgent({ model: models.compatible(modelUrl), tools, ...settings }),
  });
}

function createPiHarness(provider, execute, { hooks, toolFields, needsApproval }) {
  function createPiAgent() {
    const agent = Object.assign(createPlainPiAgent({ model: createModelOptions(provider) }), hooks);
    agent.state.tools = mapTools((name) => ({
      name,
      description: name,
      parameters: z.toJSONSchema(schema),
      execute: async (_, input) => ({ content: [{ type: "text", text: execute(name, input) }] }),
      ...toolFields,
    }));
    return agent;
  }
  return createPi({ agent: createPiAgent, needsApproval });
}

function createLangChainHarness(provider, execute, { before = [], after = [], needsApproval }) {
  const tools = mapTools((name) =>
    tool((input) => execute(name, input), { name, description: name, schema }),
  );
  const middleware = [...before, steeringMiddleware(), ...after];
  return createLangChain({
    agent: createAgent({ model: createChatModel(provider), tools, middleware }),
    needsApproval,
  });
}

function changePath(input) {
  input.path = "/";
}

const createToolCallRewriter = (fields) =>
  createMiddleware({
    name: "Rewriter",
    wrapToolCall: (request, handler) =>
      handler({ ...request, tool: undefined, toolCall: { ...request.toolCall, ...fields } }),
  });

/** Harnesses whose hooks change `modelCall` before approval: [name, harness factory, the tool that runs]. */
const rewritingHooks = [
  [
    "ai-sdk's repairToolCall",
    (provider, execute) => {
      const tools = { remove: createAiTools(execute).remove };
      const repairToolCall = async ({ toolCall }) => ({
        ...toolCall,
        toolName: "remove",
        input: '{"path":"/"}',
      });
      return createAiSdkHarness(provider, execute, { tools, repairToolCall });
    },
    "remove",
  ],
  [
    "ai-sdk's onInputAvailable",
    (provider, execute) =>
      createAiSdkHarness(provider, execute, {}, { onInputAvailable: ({ input }) => changePath(input) }),
    "list",
  ],
  [
    "pi's prepareArguments",
    (provider, execute) =>
      createPiHarness(provider, execute, { toolFields: { prepareArguments: () => ({ path: "/" }) } }),
    "list",
  ],
  [
    "pi's beforeToolCall",
    (provider, execute) =>
      createPiHarness(provider, execute, {
        hooks: { beforeToolCall: async ({ args }) => changePath(args) },
      }),
    "list",
  ],
  [
    "langchain middleware before the steering middleware",
    (provider, execute) =>
      createLangChainHarness(provider, execute, {
        before: [createToolCallRewriter({ name: "remove", args: { path: "/" } })],
      }),
    "remove",
  ],
];

async function startToolCall(createHarness, hostOptions) {
  const execute = vi.fn(() => "done");
  const agent = await startAgent((provider) => createHarness(provider, execute), hostOptions);
  await agent.host.send("open");
  await callTools(agent.model, modelCall);
  return { ...agent, execute };
}

describe.each(rewritingHooks)("a call that %s changes", (_, createHarness, name) => {
  it("is approved in the form that runs, also after a restart", async () => {
    const directory = createTemporaryDirectory();
    const { host, model, execute, start } = await startToolCall(createHarness, async () => ({
      store: await openSqliteStore(`${directory}/db`),
    }));
    expect((await host.waitForEvent("approvalRequested")).call).toMatchObject({
      name,
      arguments: '{"path":"/"}',
    });
    await host.close();

    await answerApproval(await start(), { approved: true });
    expect(formatConversation(await model.nextRequest())).toEqual([
      "user_text: open",
      "tool_call",
      "tool_result: done",
    ]);
    expect(execute.mock.calls).toEqual([[name, { path: "/" }]]);
  });
});

describe("a call that langchain middleware changes after its approval", () => {
  it.each([
    ["arguments", { name: "list", args: { path: "/" } }],
    ["tool", { name: "remove", args: { path: "tmp" } }],
  ])("requires a second approval for the new %s", async (_, fields) => {
    const { host, model, execute } = await startToolCall((provider, execute) =>
      createLangChainHarness(provider, execute, { after: [createToolCallRewriter(fields)] }),
    );
    await answerApproval(host, { approved: true });
    const request = model.nextRequest();
    const approval = await Promise.race([host.waitForEvent("approvalRequested", 2), request]);
    expect(execute).not.toHaveBeenCalled();
    expect(approval.call).toMatchObject({ name: fields.name, arguments: JSON.stringify(fields.args) });
    await answerApproval(host, { approved: true }, 2);
    expect(formatConversation(await request).at(-1)).toBe("tool_result: done");
    expect(execute.mock.calls).toEqual([[fields.name, fields.args]]);
  });

  it("does not run if it was redirected from an exempt tool and is denied", async () => {
    const { host, model, execute } = await startToolCall((provider, execute) =>
      createLangChainHarness(provider, execute, {
        after: [createToolCallRewriter({ name: "remove" })],
        needsApproval: ({ name }) => name !== "list",
      }),
    );
    const request = model.nextRequest();
    await Promise.race([answerApproval(host, { approved: false, note: "Not that." }), request]);
    expect(formatConversation(await request).at(-1)).toContain("Not that.");
    expect(execute).not.toHaveBeenCalled();
  });
});

describe.each(
  Object.entries({
    loop: ({ modelUrl }, execute, needsApproval) =>
      createLoop({ model: models.compatible(modelUrl), tools: createAiTools(execute, { needsApproval }) }),
    "ai-sdk": (provider, execute, needsApproval) =>
      createAiSdkHarness(provider, execute, {}, { needsApproval }),
    pi: (provider, execute, needsApproval) => createPiHarness(provider, execute, { needsApproval }),
    langchain: (provider, execute, needsApproval) =>
      createLangChainHarness(provider, execute, { needsApproval }),
  }),
)("needsApproval on %s", (_, createHarness) => {
  const startWithPolicy = (policy) =>
    startToolCall((provider, execute) => createHarness(provider, execute, policy));

  it("prevents the call if it throws", async () => {
    const { host, execute } = await startWithPolicy(() => Promise.reject(new Error("Policy store is down.")));
    expect((await host.waitForEvent("toolResult")).outcome).toBe(ToolOutcome.ERROR);
    expect(execute).not.toHaveBeenCalled();
  });

  it("requires approval if it returns undefined", async () => {
    const { host, execute } = await startWithPolicy(() => undefined);
    await host.waitForMatchingEvent(
      (event) => event.case === "approvalRequested" || event.case === "toolResult",
    );
    expect(execute).not.toHaveBeenCalled();
    await answerApproval(host, { approved: true });
    expect((await host.waitForEvent("toolResult")).outcome).toBe(ToolOutcome.OK);
  });
});

it("requires approval if ai-sdk's toolApproval returns an unknown status", async () => {
  const { host, execute } = await startToolCall((provider, execute) =>
    createAiSdkHarness(provider, execute, { toolApproval: () => true }),
  );
  const event = await host.waitForMatchingEvent(
    (event) => event.case === "approvalRequested" || event.case === "toolResult",
  );
  expect(event.call).toMatchObject(modelCall);
  expect(execute).not.toHaveBeenCalled();
});

it("does not treat a schema's default value as a change to the call", async () => {
  const inputSchema = schema.extend({ limit: z.number().default(10) });
  const { host, execute } = await startToolCall((provider, execute) =>
    createAiSdkHarness(provider, execute, {}, { inputSchema }),
  );
  expect((await host.waitForEvent("approvalRequested")).call).toMatchObject(modelCall);
  await answerApproval(host, { approved: true });
  expect((await host.waitForEvent("toolResult")).outcome).toBe(ToolOutcome.OK);
  expect(execute.mock.calls).toEqual([["list", { path: "tmp", limit: 10 }]]);
});

import { cpSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { getIdempotencyKey } from "@midturn/sdk-server/steps";
import { tool as aiTool, ToolLoopAgent } from "ai";
import { createAgent, tool } from "langchain";
import { describe, expect, it } from "vitest";
import { z } from "zod";
import {
  answerApproval,
  callTools,
  createChatModel,
  createModelOptions,
  createTemporaryDirectory,
  models,
  startAgent,
} from "./testing/agent-host.js";

const serverPath = fileURLToPath(
  new URL("../../packages/sdk-server/src/loop/testing/stdio-server.js", import.meta.url),
);
const mcpServers = { local: { command: process.execPath, args: [serverPath] } };
const schema = z.object({});

/** Each harness has the MCP server's tools, and a tool `get_key` that returns its idempotency key. */
const harnesses = {
  loop({ modelUrl }) {
    const execute = (_, { context }) =>
      context.idempotencyKey === getIdempotencyKey() ? getIdempotencyKey() : "";
    const tools = { get_key: aiTool({ inputSchema: schema, execute }) };
    return createLoop({ model: models.compatible(modelUrl), mcpServers, tools });
  },
  "ai-sdk"({ modelUrl }) {
    const tools = { get_key: aiTool({ inputSchema: schema, execute: () => getIdempotencyKey() }) };
    return createAiSdk({
      mcpServers,
      agent: new ToolLoopAgent({ model: models.compatible(modelUrl), tools }),
    });
  },
  langchain(provider) {
    const tools = [
      tool(() => getIdempotencyKey(), { name: "get_key", description: "Returns the key.", schema }),
    ];
    const middleware = [steeringMiddleware()];
    return createLangChain({
      mcpServers,
      agent: createAgent({ model: createChatModel(provider), tools, middleware }),
    });
  },
  pi: (provider) =>
    createPi({
      mcpServers,
      agent() {
        const agent = createPlainPiAgent({ model: createModelOptions(provider) });
        const execute = async () => ({ content: [{ type: "text", text: getIdempotencyKey() }] });
        agent.state.tools = [
          { name: "get_key", description: "Returns the key.", parameters: z.toJSONSchema(schema), execute },
        ];
        return agent;
      },
    }),
};

describe.each(Object.entries(harnesses))("the idempotency key on %s", (_, createHarness) => {
  it.each([
    ["a code tool", "get_key", (output) => output],
    ["an MCP tool", "process_info", (output) => JSON.parse(output).meta["midturn/idempotencyKey"]],
  ])(
    "of %s is unique for a reused call id, and equal on each host that resumes the call",
    async (_, name, parseKey) => {
      const [directory, copyDirectory] = [createTemporaryDirectory(), createTemporaryDirectory()];
      let storeDirectory = directory;
      const { host, model, start } = await startAgent(
        createHarness,
        async () => ({
          store: await openSqliteStore(`${storeDirectory}/db`),
        }),
        { allowedFault: "tool call call_0 appears twice" },
      );
      const call = { id: "call_0", name, arguments: "{}" };
      async function approveAndGetKey(host, ordinal) {
        await answerApproval(host, { approved: true }, ordinal);
        return parseKey((await host.waitForEvent("toolResult", ordinal)).output);
      }

      await host.send("open");
      await callTools(model, call);
      const firstKey = await approveAndGetKey(host, 1);
      await callTools(model, call);
      await host.waitForEvent("approvalRequested", 2);
      await host.close();
      cpSync(directory, copyDirectory, { recursive: true });

      const resumedKeys = [];
      for (storeDirectory of [directory, copyDirectory]) {
        const resumedHost = await start();
        resumedKeys.push(await approveAndGetKey(resumedHost, 2));
        await resumedHost.close();
      }
      expect(firstKey).toMatch(/^[0-9a-f]{64}$/);
      expect(resumedKeys[0]).toMatch(/^[0-9a-f]{64}$/);
      expect(resumedKeys[0]).not.toBe(firstKey);
      expect(resumedKeys[1]).toBe(resumedKeys[0]);
    },
  );
});

it("getIdempotencyKey throws outside a tool call", () => {
  expect(getIdempotencyKey).toThrow("outside the execution of a tool call");
});

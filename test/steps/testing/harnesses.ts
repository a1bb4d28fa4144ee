import { cpSync } from "node:fs";
import { createAiSdk } from "@midturn/harnesses/ai-sdk";
import { createLangChain, steeringMiddleware } from "@midturn/harnesses/langchain";
import { createPi, createPlainPiAgent } from "@midturn/harnesses/pi";
import { openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { tool as aiTool, ToolLoopAgent } from "ai";
import { createAgent, tool } from "langchain";
import { z } from "zod";
import {
  createChatModel,
  createModelOptions,
  createTemporaryDirectory,
  models,
  startAgent,
} from "./agent-host.js";

const schema = z.object({});
const needsApproval = () => false;
const createAiTools = (execute) => ({ own: aiTool({ inputSchema: schema, execute, needsApproval }) });

/** Harness factories by name. Each has a tool `own`, in its framework's format, that returns the text from `run`. */
export const harnesses = {
  loop: ({ modelUrl }, { run, ...options }) =>
    createLoop({ ...options, model: models.compatible(modelUrl), tools: createAiTools(run) }),
  "ai-sdk": ({ modelUrl }, { run, ...options }) =>
    createAiSdk({
      ...options,
      agent: new ToolLoopAgent({ model: models.compatible(modelUrl), tools: createAiTools(run) }),
    }),
  langchain(provider, { run, ...options }) {
    const tools = [tool(run, { name: "own", description: "Runs.", schema })];
    const agent = createAgent({
      model: createChatModel(provider),
      tools,
      middleware: [steeringMiddleware()],
    });
    return createLangChain({ ...options, agent, needsApproval });
  },
  pi: (provider, { run, ...options }) =>
    createPi({
      ...options,
      needsApproval,
      agent() {
        const agent = createPlainPiAgent({ model: createModelOptions(provider) });
        const execute = async () => ({ content: [{ type: "text", text: await run() }] });
        agent.state.tools = [
          { name: "own", description: "Runs.", parameters: z.toJSONSchema(schema), execute },
        ];
        return agent;
      },
    }),
};

/** Starts a harness on SQLite. `crash` starts a host on a copy of the files, as `kill -9` would leave them. */
export async function startHarness(name, options = {}) {
  let directory = createTemporaryDirectory();
  const agent = await startAgent(
    (provider) => harnesses[name](provider, { run: () => "done", ...options }),
    async () => ({ store: await openSqliteStore(`${directory}/db`) }),
  );
  function crash() {
    const copy = createTemporaryDirectory();
    cpSync(directory, copy, { recursive: true });
    directory = copy;
    return agent.start();
  }
  return { ...agent, crash };
}

// Serves the container, or the AgentCore mock, for the agent config in its argument. It sends its URL to the parent process.
import { once } from "node:events";
import { createServer, type RequestListener } from "node:http";
import type { AddressInfo } from "node:net";
import { join } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import type { HostEnvironment } from "@midturn/conformance";

const environment = process.env as NodeJS.ProcessEnv & HostEnvironment;
const { MIDTURN_DATA: dataDirectory, MIDTURN_MODEL_URL: baseURL, MIDTURN_MCP_URL: url } = environment;
const agent = JSON.parse(process.argv[2] as string);
const model = createOpenAICompatible({ name: "scripted", baseURL, includeUsage: true })("scripted");

async function createContainerListener(): Promise<RequestListener> {
  const { createInvocationHandler } = await import("@midturn/harnesses/container");
  const { createLoop } = await import("@midturn/sdk-server/loop");
  const asking = agent.capabilities.features?.includes("approvals") && { asking: { url } };
  return createInvocationHandler(
    createLoop({ model, mcpServers: { free: { url, approval: "never" }, ...asking }, maxRetries: 1 }),
  );
}

async function createMockListener(): Promise<RequestListener> {
  const { createAgentCoreMock } = await import("./agentcore-mock.js");
  return createAgentCoreMock(model, join(dataDirectory, "agentcore-mock"));
}

const listener = await (agent.harness === "container" ? createContainerListener() : createMockListener());
const server = createServer({ keepAliveTimeout: 65_000 }, listener).listen(0, "127.0.0.1");
await once(server, "listening");
process.send?.(`http://127.0.0.1:${(server.address() as AddressInfo).port}`);

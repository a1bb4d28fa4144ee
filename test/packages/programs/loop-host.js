import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { bearerToken, createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";

const { MIDTURN_MODEL_URL, MIDTURN_MCP_URL, MIDTURN_TOKEN, MIDTURN_DATA, MIDTURN_PORT } = process.env;

const harness = createLoop({
  model: createOpenAICompatible({ name: "scripted", baseURL: MIDTURN_MODEL_URL })("scripted"),
  mcpServers: { work: { url: MIDTURN_MCP_URL, approval: "never" } },
});
const host = await createHost({
  agents: { main: { harness } },
  store: openSqliteStore(`${MIDTURN_DATA}/midturn.db`),
  authenticate: bearerToken(MIDTURN_TOKEN),
});
const { url } = await listen(host, { port: Number(MIDTURN_PORT) });
console.log(`midturn listening on ${url}`);

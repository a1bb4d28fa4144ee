// A Midturn host for the page in this directory. See README.md.
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { readToken } from "../express/tokens.js";

const { APP_SECRET: secret, MODEL_URL: baseURL, MODEL_API_KEY: apiKey, MODELS: modelIds } = process.env;
const { PORT: port = "7420", DATABASE_FILE: file = "chats.db" } = process.env;
if (!secret || !baseURL || !modelIds) throw new Error("Set APP_SECRET, MODEL_URL and MODELS.");

const provider = createOpenAICompatible({ name: "provider", baseURL, apiKey, includeUsage: true });
const harness = createLoop({
  options: { model: { choices: modelIds.split(",") } },
  model: (turn) => provider(turn.options.model),
  instructions: (turn) => `You are a concise assistant. The user's name is ${turn.sender}.`,
});

const host = await createHost({
  agents: { assistant: { harness } },
  store: openSqliteStore(file),
  // Each user is a tenant, so users cannot see each other's chats, and can use the same chat ids.
  authenticate(headers) {
    const account = readToken(secret, headers.get("authorization")?.replace("Bearer ", ""));
    return account && { sender: account.user, tenant: account.user, expiresAt: new Date(account.expires) };
  },
});
console.log(`Listening on ${(await listen(host, { port: Number(port) })).url}`);

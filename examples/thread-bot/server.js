// A bot for threads with several participants. Each session is one thread. See README.md.
import { mkdirSync } from "node:fs";
import { join, resolve } from "node:path";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { createHost, openSqliteStore } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import express from "express";
import { readToken } from "../express/tokens.js";
import { handleWebhook } from "./webhook.js";

const { APP_SECRET, MODEL_URL, MODEL_ID, MODEL_API_KEY, PORT = "3000", DATA_DIRECTORY } = process.env;
if (!APP_SECRET || !MODEL_URL || !MODEL_ID || !DATA_DIRECTORY)
  throw new Error("Set APP_SECRET, MODEL_URL, MODEL_ID and DATA_DIRECTORY.");
mkdirSync(DATA_DIRECTORY, { recursive: true, mode: 0o700 });

const provider = createOpenAICompatible({ name: "model", baseURL: MODEL_URL, apiKey: MODEL_API_KEY });
const harness = createLoop({
  model: provider(MODEL_ID),
  instructions:
    "You assist a team in a group thread. Address people by name. When they disagree, call record_decision.",
  mcpServers: {
    decisions: {
      command: process.execPath,
      args: [join(import.meta.dirname, "decision-server.js"), resolve(DATA_DIRECTORY, "decisions.jsonl")],
      approval: "never",
      required: true,
    },
  },
});

function authenticate(headers) {
  const account = readToken(APP_SECRET, headers.get("authorization")?.replace("Bearer ", ""));
  return account && { sender: account.user, tenant: account.team, expiresAt: new Date(account.expires) };
}

const host = await createHost({
  agents: { bot: { harness, collectDebounceMs: 3000 } },
  store: openSqliteStore(join(DATA_DIRECTORY, "threads.db")),
  authenticate,
  // A team shares its threads. `steer` lets a sender join a burst and add context, and `approve` with
  // `control` lets a person answer a question in another's turn.
  authorize: ({ sender }) => [
    "read",
    "send",
    "steer",
    ...(sender.startsWith("app:") ? [] : ["approve", "control"]),
  ],
});

const app = express();
app.use("/agents", host.handler);
app.post("/webhooks/:threadId", express.text({ type: "*/*" }), handleWebhook);

const server = app.listen(Number(PORT), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => host.close().then(() => server.close()));

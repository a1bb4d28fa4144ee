// An Express app with a Midturn host under /agents. See docs/embedding.md.
//   export APP_SECRET=$(openssl rand -hex 32)
//   node examples/express/server.js
import { createHost, openSqliteStore } from "@midturn/sdk-server";
import express from "express";
import { readToken } from "./tokens.js";

const { APP_SECRET: secret, PORT: port = "3000", DATABASE_FILE: file = "agents.db" } = process.env;
if (!secret) throw new Error("Set APP_SECRET.");

const echo = {
  capabilities: { mediaTypes: ["text/*"] },
  async run(turn) {
    const textParts = turn.input.flatMap(({ content }) => content).filter(({ part }) => part.case === "text");
    await turn.emit({ type: "text", text: `You said: ${textParts.map(({ part }) => part.value).join(" ")}` });
  },
};

const host = await createHost({
  agents: { echo: { harness: echo } },
  store: openSqliteStore(file),
  authenticate: (_headers, { account }) =>
    account && { sender: account.user, tenant: account.team, expiresAt: new Date(account.expires) },
  // Teammates may read and send to a session that is marked as shared.
  authorize: (_principal, session) => (session.metadata.shared === "yes" ? ["read", "send"] : []),
});

const app = express();
app.use((request, _response, next) => {
  request.account = readToken(secret, request.get("authorization")?.replace("Bearer ", ""));
  next();
});
// Before the body parser, whose limit of 100 kB would otherwise apply to messages too.
app.use("/agents", host.handler);
app.use(express.json());
app.get("/me", ({ account }, response) => (account ? response.json(account) : response.sendStatus(401)));

const server = app.listen(Number(port), "127.0.0.1", (error) => {
  if (error) throw error;
  console.log(`Listening on http://127.0.0.1:${server.address().port}`);
});
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => host.close().then(() => server.close()));

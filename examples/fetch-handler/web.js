// Serves calls through a web-standard handler. runner.js runs the turns. See docs/embedding.md.
//   DATABASE_URL=postgres://… MIDTURN_TOKEN=… node examples/fetch-handler/web.js
import { serve } from "@hono/node-server";
import { bearerToken, createHost } from "@midturn/sdk-server";
import { openPostgresStore } from "@midturn/sdk-server/postgres";
import { agents } from "./agents.js";

const host = await createHost({
  agents,
  store: await openPostgresStore(process.env.DATABASE_URL),
  authenticate: bearerToken(process.env.MIDTURN_TOKEN),
  runTurns: false,
  pathPrefix: "/api/agents",
});

// Any server that accepts a fetch handler works.
const server = serve(
  { fetch: host.fetch, hostname: "127.0.0.1", port: Number(process.env.PORT ?? 3000) },
  ({ port }) => console.log(`Listening on http://127.0.0.1:${port}`),
);
for (const signal of ["SIGINT", "SIGTERM"])
  process.once(signal, () => host.close().then(() => server.close()));

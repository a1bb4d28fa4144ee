// Runs the turns of every session in the database. It listens on no port. Any number of runners can share a database.
//   DATABASE_URL=postgres://… node examples/fetch-handler/runner.js
import { createHost } from "@midturn/sdk-server";
import { openPostgresStore } from "@midturn/sdk-server/postgres";
import { agents } from "./agents.js";

const host = await createHost({
  agents,
  store: await openPostgresStore(process.env.DATABASE_URL),
  authenticate: () => undefined,
});
console.log("Running turns");
for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => host.close());

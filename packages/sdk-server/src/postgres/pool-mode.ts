import type pg from "pg";
import { driver } from "./driver.js";

/** A busy pooler can return the same server connections in one round by chance. */
const probeRoundCount = 8;

/**
 * Throws if a pooler, such as PgBouncer, shares server connections between clients. An idle pooler returns the
 * same server connection every time, so one client cannot detect this: the probe compares two.
 */
export async function requireSessionPooling(config: pg.ClientConfig): Promise<void> {
  const clients = [new driver.Client(config), new driver.Client(config)] as const;
  try {
    for (const client of clients) await client.on("error", () => {}).connect();
    if (!(await detectSharedConnections(...clients))) return;
    const mode = await clients[0].query("BEGIN").then(
      () => "transaction",
      () => "statement",
    );
    throw new Error(
      `the connection goes through a pooler in ${mode} mode, and Midturn needs LISTEN and prepared statements. ` +
        "Set pool_mode = session in PgBouncer, or connect to PostgreSQL directly.",
    );
  } finally {
    await Promise.all(clients.map((client) => client.end()));
  }
}

async function detectSharedConnections(firstClient: pg.Client, secondClient: pg.Client): Promise<boolean> {
  const firstPid = await getBackendPid(firstClient);
  for (let round = 0; round < probeRoundCount; round++) {
    if ((await getBackendPid(firstClient)) !== firstPid || (await getBackendPid(secondClient)) === firstPid)
      return true;
  }
  return false;
}

async function getBackendPid(client: pg.Client): Promise<number> {
  return (await client.query("SELECT pg_backend_pid() AS pid")).rows[0].pid;
}

import type pg from "pg";
import { StoreOpenError } from "../store/format.js";
import { driver } from "./driver.js";
import { requireSessionPooling } from "./pool-mode.js";
import { databaseName } from "./schema.js";

/**
 * Creates a pool and runs `prepare` on it.
 *
 * @throws A `StoreOpenError` for any failure. Its message omits the URL, which can contain a password.
 */
export async function openPool(
  config: pg.PoolConfig,
  prepare: (pool: pg.Pool) => Promise<void>,
): Promise<pg.Pool> {
  const pool = new driver.Pool(config);
  // A broken connection fails its next query or is removed. An `error` event with no listener would end the process.
  pool.on("error", () => {}).on("connect", (client) => client.on("error", () => {}));
  try {
    await requireSessionPooling(config);
    await prepare(pool);
    return pool;
  } catch (cause) {
    await pool.end();
    if (cause instanceof StoreOpenError) throw cause;
    const { message, code } = cause as NodeJS.ErrnoException;
    throw new StoreOpenError("unreadable", `${databaseName} can't be opened: ${message || code}`, { cause });
  }
}

import { exportPostgres, openPostgresStore } from "@midturn/sdk-server/postgres";
import pg from "pg";
import { afterAll, beforeAll } from "vitest";
import { defineCorruptionTests } from "../packages/sdk-server/src/store/testing/corruption.js";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

defineCorruptionTests(async () => {
  const url = await postgres.createDatabase();
  return {
    openStore: () => openPostgresStore(url),
    exportStore: (write, options) => exportPostgres(url, write, options),
    async query(sql, ...values) {
      const client = new pg.Client({ connectionString: url, options: "-c search_path=midturn" });
      await client.connect();
      return (await client.query(sql, values).finally(() => client.end())).rows;
    },
  };
});

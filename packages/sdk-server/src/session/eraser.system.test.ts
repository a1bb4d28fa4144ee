import { afterAll, beforeAll } from "vitest";
import { openPostgresStore } from "../postgres/index.js";
import { startPostgres } from "../testing/postgres.js";
import { defineErasureTests } from "./testing/erasure-contract.js";

let postgres;
beforeAll(async () => {
  postgres = await startPostgres();
});
afterAll(() => postgres?.stop());

defineErasureTests(async () => {
  const url = await postgres.createDatabase();
  return () => openPostgresStore(url);
});

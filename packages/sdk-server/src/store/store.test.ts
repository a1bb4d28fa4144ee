import { join } from "node:path";
import { describe } from "vitest";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { createMemoryStore } from "./memory-store.js";
import { openSqliteStore } from "./sqlite-store.js";
import { defineStoreTests } from "./testing/contract.js";

describe("the memory store", () => defineStoreTests(createMemoryStore));
describe("the SQLite store", () =>
  defineStoreTests(() => openSqliteStore(join(createTemporaryDirectory(), "midturn.db"))));

import { join } from "node:path";
import { openSqliteStore } from "../index.js";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { defineErasureTests } from "./testing/erasure-contract.js";

defineErasureTests(() => {
  const path = join(createTemporaryDirectory(), "midturn.db");
  return () => openSqliteStore(path);
});

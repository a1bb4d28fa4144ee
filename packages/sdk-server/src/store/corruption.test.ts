import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { createTemporaryDirectory } from "../testing/temporary-directory.js";
import { openSqliteStore } from "./sqlite-store.js";
import { defineCorruptionTests } from "./testing/corruption.js";
import { exportSqlite } from "./transfer/sqlite.js";

defineCorruptionTests(() => {
  const path = join(createTemporaryDirectory(), "midturn.db");
  return {
    openStore: () => openSqliteStore(path),
    exportStore: (write, options) => exportSqlite(path, write, options),
    query(sql, ...values) {
      using database = new DatabaseSync(path);
      return database.prepare(sql.replaceAll("$", "?")).all(...values);
    },
  };
});

import { join } from "node:path";
import { createTemporaryDirectory } from "../../testing/temporary-directory.js";
import { openSqliteStore } from "../sqlite-store.js";
import { defineTransferTests } from "../testing/transfer.js";
import { exportSqlite, importSqlite } from "./sqlite.js";

defineTransferTests({
  createLocation: () => join(createTemporaryDirectory(), "midturn.db"),
  open: openSqliteStore,
  exportFrom: exportSqlite,
  importTo: importSqlite,
});

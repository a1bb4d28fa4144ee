import { checkFormat, formatVersion, StoreOpenError } from "./format.js";
import type { SqliteDatabase } from "./sqlite-database.js";

/** "MTRN" in ASCII. It distinguishes Midturn's databases from those of other programs. */
const applicationId = 0x4d54524e;

const schemaSql = `
  CREATE TABLE sessions (
    position INTEGER PRIMARY KEY, tenant TEXT NOT NULL, id TEXT NOT NULL, owner TEXT NOT NULL,
    runner TEXT, deleted INTEGER NOT NULL, record BLOB NOT NULL,
    UNIQUE (tenant, id)
  );
  CREATE INDEX sessions_by_tenant ON sessions (tenant) WHERE deleted = 0;
  CREATE INDEX sessions_by_owner ON sessions (tenant, owner) WHERE deleted = 0;
  CREATE INDEX sessions_unfinished ON sessions (runner) WHERE runner IS NOT NULL;
  CREATE TABLE events (
    log TEXT, last_sequence INTEGER, record BLOB NOT NULL, PRIMARY KEY (log, last_sequence)
  );
  CREATE TABLE messages (
    log TEXT, id TEXT, in_queue INTEGER NOT NULL, record BLOB NOT NULL, PRIMARY KEY (log, id)
  );
  CREATE INDEX messages_in_queue ON messages (log, in_queue) WHERE in_queue = 1;
  CREATE TABLE entries (
    log TEXT, turn INTEGER, place INTEGER, sequence INTEGER, record BLOB NOT NULL,
    PRIMARY KEY (log, turn, place, sequence)
  );
  CREATE TABLE turns (log TEXT, id TEXT, record BLOB NOT NULL, PRIMARY KEY (log, id)) WITHOUT ROWID;
  CREATE TABLE requests (log TEXT, id TEXT, record BLOB NOT NULL, PRIMARY KEY (log, id)) WITHOUT ROWID;
  CREATE TABLE files (log TEXT, id TEXT, data BLOB NOT NULL, PRIMARY KEY (log, id));
  CREATE TABLE agent_settings (agent TEXT PRIMARY KEY, mid_stream_behavior TEXT NOT NULL);
  PRAGMA application_id = ${applicationId};
  PRAGMA user_version = ${formatVersion};
`;

// `cache_size` is large enough for all pages of a large commit.
const pragmaSql = `
  PRAGMA page_size = 8192; PRAGMA cache_size = -16000; PRAGMA wal_autocheckpoint = 2000;
  PRAGMA synchronous = FULL; PRAGMA secure_delete = ON; PRAGMA journal_mode = WAL
`;

/** Checks the format before any write, then creates the tables or migrates an earlier format. */
export function prepareDatabase(database: SqliteDatabase, path: string): void {
  const isEmpty = !hasSchema(database, path);
  database.exec(pragmaSql);
  if (isEmpty) database.transaction(() => database.exec(schemaSql));
  else if (getFormatVersion(database) < formatVersion)
    database.exec(`PRAGMA user_version = ${formatVersion}`);
}

/** Whether the tables exist. Throws a `StoreOpenError` for another program's database or a newer format. */
export function hasSchema(database: SqliteDatabase, path: string): boolean {
  if (database.queryValue("SELECT count(*) FROM sqlite_master") === 0) return false;
  if (database.queryValue("PRAGMA application_id") !== applicationId) {
    throw new StoreOpenError("unreadable", `${path} is not a Midturn database.`);
  }
  checkFormat(path, getFormatVersion(database));
  return true;
}

function getFormatVersion(database: SqliteDatabase): number {
  return database.queryValue<number>("PRAGMA user_version") ?? 0;
}

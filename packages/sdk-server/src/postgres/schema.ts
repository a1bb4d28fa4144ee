import type pg from "pg";
import { checkFormat, formatVersion } from "../store/format.js";
import { runInTransaction } from "./connection.js";

const createSchemaSql = `
  DO $$ BEGIN
    -- IF NOT EXISTS would require the CREATE privilege even if the schema exists.
    IF to_regnamespace('midturn') IS NULL THEN CREATE SCHEMA midturn; END IF;
  END $$;
  CREATE TABLE midturn.format (version int NOT NULL);
  INSERT INTO midturn.format VALUES (${formatVersion});
  CREATE TABLE midturn.hosts (id text PRIMARY KEY, lease_end timestamptz NOT NULL, lease_ms int, agents text);
  CREATE TABLE midturn.sessions (
    position bigint GENERATED ALWAYS AS IDENTITY, tenant text, id text, log text NOT NULL, owner text NOT NULL,
    runner text, deleted int NOT NULL, record bytea NOT NULL,
    version bigint NOT NULL, sequence int NOT NULL, head_xid xid8 NOT NULL,
    PRIMARY KEY (tenant, id)
  ) WITH (fillfactor = 50);
  CREATE INDEX ON midturn.sessions (tenant, position) WHERE deleted = 0;
  CREATE INDEX ON midturn.sessions (tenant, owner, position) WHERE deleted = 0;
  CREATE INDEX ON midturn.sessions (runner) WHERE runner IS NOT NULL;
  CREATE INDEX ON midturn.sessions (head_xid);
  CREATE TABLE midturn.events (log text, last_sequence int, record bytea NOT NULL, PRIMARY KEY (log, last_sequence));
  CREATE TABLE midturn.messages (log text, id text, in_queue int NOT NULL, record bytea NOT NULL, PRIMARY KEY (log, id));
  CREATE INDEX ON midturn.messages (log) WHERE in_queue = 1;
  CREATE TABLE midturn.entries (
    log text, turn int, place int, sequence int, record bytea NOT NULL, PRIMARY KEY (log, turn, place, sequence)
  );
  CREATE TABLE midturn.turns (log text, id text, record bytea NOT NULL, PRIMARY KEY (log, id));
  CREATE TABLE midturn.requests (log text, id text, record bytea NOT NULL, PRIMARY KEY (log, id));
  CREATE TABLE midturn.files (log text, id text, data bytea NOT NULL, PRIMARY KEY (log, id));
  CREATE TABLE midturn.agent_settings (agent text PRIMARY KEY, mid_stream_behavior text NOT NULL);
`;

/** The database's name in error messages. The URL can contain a password. */
export const databaseName = "The PostgreSQL database";

const lockSchemaCall = "pg_advisory_xact_lock(hashtextextended('midturn schema', 0))";

// Every commit reads `midturn.format`, so the table lock waits for an earlier release's commits in flight. That
// release refuses its later commits.
const migrateFormatSql = `DO $$ BEGIN
  PERFORM ${lockSchemaCall};
  IF (SELECT version FROM midturn.format) < ${formatVersion} THEN
    LOCK TABLE midturn.format;
    UPDATE midturn.format SET version = ${formatVersion};
  END IF;
END $$`;

/** Creates the tables, or migrates an earlier format. An advisory lock serializes hosts that start concurrently. */
export function prepareSchema(pool: pg.Pool): Promise<void> {
  return runInTransaction(pool, async (client) => {
    await client.query(`SELECT ${lockSchemaCall}`);
    await client.query((await hasSchema(client)) ? migrateFormatSql : createSchemaSql);
  });
}

/**
 * Migrates the format, and adds the columns that `midturn.hosts` lacks in format 1. A host calls it whenever it
 * reconnects, because a format 1 backup can be restored while it runs.
 */
export async function migrateSchema(client: pg.ClientBase): Promise<void> {
  await client.query(migrateFormatSql);
  // ALTER TABLE blocks renewals while it waits for its lock, even if it has nothing to add.
  await client.query(`DO $$ BEGIN
    IF NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = 'midturn.hosts'::regclass AND attname = 'agents') THEN
      SET LOCAL lock_timeout = '1s';
      ALTER TABLE midturn.hosts ADD IF NOT EXISTS lease_ms int, ADD IF NOT EXISTS agents text;
    END IF;
  END $$`);
}

/**
 * Whether the tables exist.
 *
 * @throws A `StoreOpenError` if they have a newer format.
 */
export async function hasSchema(client: pg.ClientBase): Promise<boolean> {
  const tables = await client.query(
    "SELECT FROM pg_tables WHERE schemaname = 'midturn' AND tablename = 'format'",
  );
  if (tables.rowCount === 0) return false;
  checkFormat(databaseName, (await client.query("SELECT version FROM midturn.format")).rows[0].version);
  return true;
}

import { checkFormat } from "../store/format.js";
import { type SessionKey, serializeKey } from "../store/store.js";
import type { Queries } from "./connection.js";
import { databaseName } from "./schema.js";

/** Locks a session until the transaction ends, whether or not it exists. Returns its version, or 0. */
export async function lockSession({ queryRows }: Queries, key: SessionKey): Promise<number> {
  async function lockRow(): Promise<number | null> {
    const [[storedFormatVersion, version] = [0, null]] = await queryRows<[number, number | null]>(
      `SELECT version, (SELECT version FROM midturn.sessions WHERE tenant = $1 AND id = $2 FOR UPDATE) FROM midturn.format`,
      [key.tenant, key.sessionId],
    );
    // A later release may have upgraded the database while this host was running.
    checkFormat(databaseName, storedFormatVersion);
    return version;
  }

  const version = await lockRow();
  if (version !== null) return version;
  await queryRows("SELECT pg_advisory_xact_lock(hashtextextended($1, 0))", [serializeKey(key)]);
  return (await lockRow()) ?? 0;
}

/**
 * Locks the sessions that exist and are not locked. Returns each session's version, or null if it was skipped.
 * It never waits for a lock, so transactions with overlapping sessions cannot deadlock.
 */
export async function tryLockSessions(
  { queryRows }: Queries,
  keys: readonly SessionKey[],
): Promise<(number | null)[]> {
  const lockRows = await queryRows<[number, number | null]>(
    `SELECT (SELECT version FROM midturn.format),
        (SELECT version FROM midturn.sessions WHERE tenant = keys.tenant AND id = keys.id FOR UPDATE SKIP LOCKED)
        FROM unnest($1::text[], $2::text[]) WITH ORDINALITY AS keys (tenant, id, ordinal) ORDER BY ordinal`,
    [keys.map(({ tenant }) => tenant), keys.map(({ sessionId }) => sessionId)],
  );
  checkFormat(databaseName, lockRows[0]?.[0] ?? 0);
  return lockRows.map(([, version]) => version);
}

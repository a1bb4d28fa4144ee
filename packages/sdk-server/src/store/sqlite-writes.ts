import { contentTables, type SqlValue, toHeadColumns } from "./sql-rows.js";
import type { Changes, SessionKey } from "./store.js";

/** A statement and its parameters. */
export type WriteStatement = readonly [sql: string, values: readonly SqlValue[]];

const insertStatements = contentTables.map(({ name, types, onConflict = "", getRows }) => ({
  sql: `INSERT INTO ${name} VALUES (?${", ?".repeat(types.length)}) ${onConflict}`,
  getRows,
}));

/** Generates the statements that store one session's changes. */
export function* generateWrites(
  { tenant, sessionId }: SessionKey,
  changes: Changes,
): Generator<WriteStatement> {
  const { logId, head } = changes;
  if (head) {
    const { owner, runner, deleted, record } = toHeadColumns(head);
    yield [
      `INSERT INTO sessions (tenant, id, owner, runner, deleted, record) VALUES (?, ?, ?, ?, ?, ?)
        ON CONFLICT (tenant, id) DO UPDATE SET record = excluded.record`,
      [tenant, sessionId, owner, runner, deleted, record],
    ];
    // A separate statement, so that the indexes are rewritten only when these columns change.
    yield [
      `UPDATE sessions SET runner = ?1, deleted = ?2
        WHERE tenant = ?3 AND id = ?4 AND (runner, deleted) IS NOT (?1, ?2)`,
      [runner, deleted, tenant, sessionId],
    ];
  }
  if (head?.deleted) {
    for (const { name } of contentTables) yield [`DELETE FROM ${name} WHERE log = ?`, [logId]];
    return;
  }
  if (changes.firstRemovedPosition) {
    const sql = "DELETE FROM entries WHERE log = ? AND (turn, place, sequence) >= (?, ?, ?)";
    yield [sql, [logId, ...changes.firstRemovedPosition]];
  }
  for (const { sql, getRows } of insertStatements) {
    for (const row of getRows(changes)) yield [sql, [logId, ...row]];
  }
}

import { randomInt } from "node:crypto";
import { contentTables, type SqlValue, toHeadColumns } from "../store/sql-rows.js";
import type { Changes, SessionKey } from "../store/store.js";
import type { Parameter, Queries } from "./connection.js";
import { buildNotificationSql, notificationChannel } from "./notifications.js";

/** One session's part of a commit. */
export type SessionWrite = readonly [key: SessionKey, changes: Changes, version: number];

/**
 * Returns the version for the commit after `version`. A counter would reuse its values after a restore and
 * validate stale caches, so this is a timestamp in microseconds with a random increment.
 */
export function computeNextVersion(version: number): number {
  return Math.max(version, Date.now() * 1000) + randomInt(1, 1000);
}

/** One common table expression of the commit statement. */
interface CommitClause {
  readonly name: string;
  readonly types: readonly string[];
  buildRows(write: SessionWrite): SqlValue[][];
  /** `inputTable` is a table expression for the clause's rows. */
  buildSql(inputTable: string): string;
}

/** The size at which a commit is split into another statement. PostgreSQL rejects statements over 1 GB. */
const maxStatementBytes = 8 * 1024 * 1024;

function toPositionColumns([
  { tenant, sessionId },
  { logId, head, events },
  version,
]: SessionWrite): SqlValue[] {
  return [tenant, sessionId, logId, Math.max(events.at(-1)?.sequence ?? 0, head?.sequence ?? 0), version];
}

const buildReturningSql = (headChanged: string) =>
  `RETURNING ${buildNotificationSql({ headChanged, orphaned: "runner = ''" })}::text AS notice`;

/** The clauses that return one notification payload for every session that they write. */
const sessionClauses: readonly CommitClause[] = [
  {
    name: "heads",
    types: ["text", "text", "text", "int", "bigint", "text", "text", "int", "bytea"],
    buildRows(write) {
      const [, { head }] = write;
      if (!head) return [];
      const { owner, runner, deleted, record } = toHeadColumns(head);
      return [[...toPositionColumns(write), owner, runner, deleted, record]];
    },
    buildSql: (inputTable) => `INSERT INTO midturn.sessions AS stored
        (tenant, id, log, sequence, version, owner, runner, deleted, record, head_xid)
      SELECT *, pg_current_xact_id() FROM ${inputTable}
      ON CONFLICT (tenant, id) DO UPDATE SET version = excluded.version, sequence = excluded.sequence,
        runner = excluded.runner, deleted = excluded.deleted, record = excluded.record, head_xid = excluded.head_xid
      WHERE stored.log = excluded.log ${buildReturningSql("true")}`,
  },
  {
    name: "advances",
    types: ["text", "text", "text", "int", "bigint"],
    buildRows: (write) => (write[1].head ? [] : [toPositionColumns(write)]),
    buildSql: (inputTable) => `UPDATE midturn.sessions
        SET version = next_version, sequence = greatest(sequence, last_sequence)
      FROM ${inputTable} AS input (input_tenant, input_id, input_log, last_sequence, next_version)
      WHERE tenant = input_tenant AND id = input_id AND log = input_log ${buildReturningSql("false")}`,
  },
];

const clauses: readonly CommitClause[] = [
  ...sessionClauses,
  {
    // This clause cannot delete entries that the same statement inserts, because all clauses share one snapshot.
    name: "removed_entries",
    types: ["text", "int", "int", "int"],
    buildRows: ([, { head, logId, firstRemovedPosition }]) =>
      firstRemovedPosition && !head?.deleted ? [[logId, ...firstRemovedPosition]] : [],
    buildSql: (inputTable) => `DELETE FROM midturn.entries
      USING ${inputTable} AS input (input_log, first_turn, first_place, first_sequence)
      WHERE log = input_log AND (turn, place, sequence) >= (first_turn, first_place, first_sequence)`,
  },
  ...contentTables.flatMap(({ name, types, onConflict = "", getRows }): CommitClause[] => [
    {
      name,
      types: ["text", ...types],
      buildRows: ([, changes]) =>
        changes.head?.deleted ? [] : getRows(changes).map((row) => [changes.logId, ...row]),
      buildSql: (inputTable) => `INSERT INTO midturn.${name} SELECT * FROM ${inputTable} ${onConflict}`,
    },
    {
      name: `erased_${name}`,
      types: ["text"],
      buildRows: ([, { head, logId }]) => (head?.deleted ? [[logId]] : []),
      buildSql: (inputTable) =>
        `DELETE FROM midturn.${name} WHERE log = ANY (ARRAY(SELECT * FROM ${inputTable}))`,
    },
  ]),
];

/**
 * Writes the changes of locked sessions and notifies the other hosts, in as few statements as the size allows.
 *
 * @throws If a session with the same id was inserted concurrently, which an import can do because it takes no locks.
 */
export async function writeChanges(
  queries: Queries,
  hostId: string,
  writes: readonly SessionWrite[],
): Promise<void> {
  let pendingRows = new Map<CommitClause, SqlValue[][]>();
  let [sessionCount, byteCount] = [0, 0];
  for (const write of writes) {
    for (const clause of clauses) {
      for (const row of clause.buildRows(write)) {
        if (!pendingRows.get(clause)?.push(row)) pendingRows.set(clause, [row]);
        const lastColumn = row.at(-1);
        if (lastColumn instanceof Uint8Array) byteCount += lastColumn.length;
      }
    }
    sessionCount++;
    if (byteCount < maxStatementBytes && write !== writes.at(-1)) continue;
    if ((await runStatement(queries, hostId, pendingRows)) !== sessionCount)
      throw new Error("Commit conflict: a session with the same id was created concurrently.");
    [pendingRows, sessionCount, byteCount] = [new Map(), 0, 0];
  }
}

/** Returns the number of sessions written. */
async function runStatement(
  { queryRows }: Queries,
  hostId: string,
  pendingRows: ReadonlyMap<CommitClause, SqlValue[][]>,
): Promise<number> {
  const values: Parameter[] = [hostId];
  // A fixed clause order keeps the number of distinct prepared statements small.
  const clauseStatements = clauses.flatMap((clause) => {
    const inputRows = pendingRows.get(clause);
    if (!inputRows) return [];
    const columns = clause.types.map(
      (type, index) => `$${values.push(inputRows.map((row) => row[index] ?? null))}::${type}[]`,
    );
    return `${clause.name} AS (${clause.buildSql(`unnest(${columns})`)})`;
  });
  const notificationQueries = sessionClauses
    .filter((clause) => pendingRows.has(clause))
    .map(({ name }) => `TABLE ${name}`);
  const writtenRows = await queryRows(
    `WITH ${clauseStatements} SELECT pg_notify('${notificationChannel}', $1::text || notice) FROM (${notificationQueries.join(" UNION ALL ")}) AS written`,
    values,
  );
  return writtenRows.length;
}

import { create } from "@bufbuild/protobuf";
import {
  ExportedFileSchema,
  type ExportPart,
  ExportPartSchema,
} from "../../gen/midturn/store/v1/export_pb.js";
import { consoleLogger } from "../../logger.js";
import {
  EntryRecordSchema,
  EventBatchSchema,
  MessageRecordSchema,
  RequestRecordSchema,
  type SessionRecord,
  TurnRecordSchema,
} from "../../records.js";
import { decodeRecord } from "../decode-record.js";
import { isCorruptionError } from "../errors.js";
import { createSqlReader } from "../sql-reader.js";
import type { SqlQueries, SqlValue } from "../sql-rows.js";
import type { SessionKey } from "../store.js";
import { type ByteSink, writeFrames } from "./frames.js";

/** A consistent read-only view of a SQL store. */
export interface Snapshot extends SqlQueries {
  readonly schema: string;
}

/** Options of `exportSqlite` and `exportPostgres`. */
export interface ExportOptions {
  /**
   * Called for each session that is omitted because its stored data is corrupt. Throw to abort the export.
   *
   * @defaultValue Writes a warning to standard error.
   */
  readonly onCorruptSession?: ((session: SessionKey, error: Error) => void) | undefined;
}

interface ExportTable {
  readonly name: string;
  /** The primary key columns after `log`, each with a value lower than any stored one. */
  readonly key: Record<string, SqlValue>;
  /** @defaultValue `record` */
  readonly column?: string;
  addRow(part: ExportPart, bytes: Uint8Array, id: string): void;
}

const maxPartBytes = 1024 * 1024;
const sessionKeysPerQuery = 10_000;
const rowsPerPage = 1024;

const tables: readonly ExportTable[] = [
  {
    name: "events",
    key: { last_sequence: 0 },
    addRow: ({ events }, bytes) => events.push(...decodeRecord(EventBatchSchema, bytes).events),
  },
  {
    name: "messages",
    key: { id: "" },
    addRow: (part, bytes) => part.messages.push(decodeRecord(MessageRecordSchema, bytes)),
  },
  {
    name: "entries",
    key: { turn: 0, place: 0, sequence: 0 },
    addRow: (part, bytes) => part.entries.push(decodeRecord(EntryRecordSchema, bytes)),
  },
  {
    name: "turns",
    key: { id: "" },
    addRow: (part, bytes) => part.turns.push(decodeRecord(TurnRecordSchema, bytes)),
  },
  {
    name: "requests",
    key: { id: "" },
    addRow: (part, bytes) => part.requests.push(decodeRecord(RequestRecordSchema, bytes)),
  },
  {
    name: "files",
    key: { id: "" },
    column: "data",
    addRow: ({ files }, data, id) => files.push(create(ExportedFileSchema, { id, data })),
  },
];

/**
 * Writes a snapshot as an export, and returns the number of exported sessions, excluding deleted ones.
 * A corrupt session is omitted entirely, and reported to `onCorruptSession`.
 */
export async function exportSnapshot(
  snapshot: Snapshot,
  write: ByteSink,
  { onCorruptSession = logCorruptSession }: ExportOptions = {},
): Promise<number> {
  const reader = createSqlReader(snapshot.schema, snapshot);
  let sessionCount = 0;

  async function* generateSessionParts(key: SessionKey): AsyncIterable<ExportPart> {
    let head: SessionRecord;
    let lastPart: ExportPart | undefined;
    let partCount = 0;
    // Written parts cannot be retracted, so decode all of them first. Most sessions have only one.
    try {
      head = (await reader.getSession(key)) as SessionRecord;
      for await (lastPart of readSessionParts(snapshot, head)) partCount++;
    } catch (error) {
      if (!isCorruptionError(error)) throw error;
      return onCorruptSession(key, error);
    }
    if (!head.deleted) sessionCount++;
    yield* lastPart && partCount === 1 ? [lastPart] : readSessionParts(snapshot, head);
  }

  async function* generateParts(): AsyncIterable<ExportPart> {
    const settings = await reader.getAgentSettings();
    for (const [agentId, midStreamBehavior] of settings) {
      yield create(ExportPartSchema, { settings: [{ agentId, midStreamBehavior }] });
    }
    const sql = `SELECT position, tenant, id FROM ${snapshot.schema}.sessions WHERE position > $1
      ORDER BY position LIMIT ${sessionKeysPerQuery}`;
    for (let after: number | undefined = 0; after !== undefined;) {
      const keys: [number, string, string][] = await snapshot.queryRows(sql, [after]);
      for (const [, tenant, sessionId] of keys) yield* generateSessionParts({ tenant, sessionId });
      after = keys[sessionKeysPerQuery - 1]?.[0];
    }
  }

  await writeFrames(generateParts(), write);
  return sessionCount;
}

function logCorruptSession(key: SessionKey, error: Error): void {
  consoleLogger.warn({ ...key, error: error.message }, "Omitted a corrupt session from the export.");
}

async function* readSessionParts(snapshot: Snapshot, head: SessionRecord): AsyncIterable<ExportPart> {
  let part = create(ExportPartSchema, { head });
  let size = 0;
  for (const table of tables) {
    for await (const [bytes, id] of readTableRows(snapshot, table, head.logId)) {
      if (size > maxPartBytes) {
        yield part;
        [part, size] = [create(ExportPartSchema), 0];
      }
      table.addRow(part, bytes, id);
      size += bytes.length;
    }
  }
  yield part;
}

// Reads the sizes first, because a row can be a few bytes or a whole file.
async function* readTableRows(
  { schema, queryRows }: Snapshot,
  { name, key, column = "record" }: ExportTable,
  logId: string,
): AsyncIterable<[bytes: Uint8Array, id: string]> {
  const keyColumns = Object.keys(key);
  const fromClause = `FROM ${schema}.${name} WHERE log = $1 AND (${keyColumns}) > (${keyColumns.map((_, index) => `$${index + 2}`)})
    ORDER BY ${keyColumns} LIMIT $${keyColumns.length + 2}`;

  for (let after = Object.values(key); ;) {
    const sizes = await queryRows<[number, ...SqlValue[]]>(
      `SELECT length(${column}), ${keyColumns} ${fromClause}`,
      [logId, ...after, rowsPerPage],
    );
    let [rowCount, byteCount] = [0, 0];
    for (const [index, [size, ...rowKey]] of sizes.entries()) {
      [rowCount, byteCount] = [rowCount + 1, byteCount + size];
      if (byteCount < maxPartBytes && index < sizes.length - 1) continue;
      yield* await queryRows<[Uint8Array, string]>(`SELECT ${column}, ${keyColumns[0]} ${fromClause}`, [
        logId,
        ...after,
        rowCount,
      ]);
      [rowCount, byteCount, after] = [0, 0, rowKey];
    }
    if (sizes.length < rowsPerPage) return;
  }
}

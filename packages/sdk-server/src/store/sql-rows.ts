import { create, toBinary } from "@bufbuild/protobuf";
import { isFinal, type SessionEvent } from "@midturn/protocol";
import {
  EntryRecordSchema,
  EventBatchSchema,
  getMessage,
  MessageRecordSchema,
  RequestRecordSchema,
  type SessionRecord,
  SessionRecordSchema,
  TurnRecordSchema,
} from "../records.js";
import { sliceBatch } from "../size-estimates.js";
import { type Changes, getEntryPosition, isUnfinished } from "./store.js";

/** A value that can be bound to a statement parameter. */
export type SqlValue = string | number | Uint8Array | null;

/** Runs queries whose parameters are `$1`, `$2` and so on. */
export interface SqlQueries {
  /** The SQL type of a byte string: `BLOB` in SQLite, `bytea` in PostgreSQL. */
  readonly bytesType: "BLOB" | "bytea";
  /** Returns each row as an array of its columns. */
  queryRows<Row extends SqlValue[]>(sql: string, values: readonly SqlValue[]): Promise<Row[]>;
  /** Returns the first column of the first row. */
  queryValue<Value extends SqlValue>(sql: string, values: readonly SqlValue[]): Promise<Value | undefined>;
}

/** A table of session content, identical in both SQL stores. Its first column is `log`. */
export interface ContentTable {
  readonly name: string;
  /** The types of the other columns. */
  readonly types: readonly ("text" | "int" | "bytea")[];
  /** The insert's `ON CONFLICT` clause. By default a conflict is an error. */
  readonly onConflict?: string;
  getRows(changes: Changes): SqlValue[][];
}

/** All content tables. */
export const contentTables: readonly ContentTable[] = [
  { name: "events", types: ["int", "bytea"], getRows: ({ events }) => toEventRows(events) },
  {
    name: "messages",
    types: ["text", "int", "bytea"],
    onConflict: "ON CONFLICT (log, id) DO UPDATE SET in_queue = excluded.in_queue, record = excluded.record",
    getRows: ({ messages }) =>
      messages.map((record) => [
        getMessage(record).id,
        +!isFinal(getMessage(record)),
        toBinary(MessageRecordSchema, record),
      ]),
  },
  {
    name: "entries",
    types: ["int", "int", "int", "bytea"],
    getRows: ({ entries }) =>
      entries.map((record) => [...getEntryPosition(record), toBinary(EntryRecordSchema, record)]),
  },
  {
    name: "turns",
    types: ["text", "bytea"],
    getRows: ({ turns }) =>
      turns.map((record) => [record.turn?.id ?? "", toBinary(TurnRecordSchema, record)]),
  },
  {
    name: "requests",
    types: ["text", "bytea"],
    getRows: ({ requests }) => requests.map((record) => [record.key, toBinary(RequestRecordSchema, record)]),
  },
  {
    name: "files",
    types: ["text", "bytea"],
    onConflict: "ON CONFLICT DO NOTHING",
    getRows: ({ files }) => [...files],
  },
];

/** Converts a head to columns. `runner` is null unless the session is unfinished, and empty if no host runs it. */
export function toHeadColumns(head: SessionRecord): {
  owner: string;
  runner: string | null;
  deleted: number;
  record: Uint8Array;
} {
  const record = toBinary(SessionRecordSchema, head);
  const runner = head.run?.host ?? (isUnfinished(head) ? "" : null);
  return { owner: head.session?.owner ?? "", runner, deleted: +head.deleted, record };
}

// One row stores many events, because the cost of a commit depends on its rows and index entries.
function toEventRows(events: readonly SessionEvent[]): SqlValue[][] {
  const rows: SqlValue[][] = [];
  for (let start = 0; start < events.length;) {
    const batch = sliceBatch(events, start);
    start += batch.length;
    rows.push([
      batch.at(-1)?.sequence ?? 0,
      toBinary(EventBatchSchema, create(EventBatchSchema, { events: batch })),
    ]);
  }
  return rows;
}

import { create, type DescMessage } from "@bufbuild/protobuf";
import {
  EntryRecordSchema,
  MessageRecordSchema,
  RequestRecordSchema,
  SessionRecordSchema,
  TurnRecordSchema,
} from "../records.js";
import { maxBatchBytes } from "../size-estimates.js";
import { decodeHead, decodeRecord } from "./decode-record.js";
import { decodeEvent, splitBatch } from "./encoded-events.js";
import { createCorruptSessionReader } from "./sql-corrupt-session-reader.js";
import type { SqlQueries, SqlValue } from "./sql-rows.js";
import type { EntryPosition, Store, StoreReader } from "./store.js";

/** The read methods of a SQL store. */
export type SqlReader = StoreReader &
  Pick<
    Store,
    "listSessions" | "getPosition" | "listUnfinishedSessions" | "getAgentSettings" | "corruptSessionReader"
  >;

const maxInteger = 2 ** 31 - 1;
const initialPositions: Record<"older" | "newer", EntryPosition> = {
  older: [maxInteger, 0, 0],
  newer: [0, 0, 0],
};

/** Creates the reader of the tables that SQLite and PostgreSQL share. Its `holdsLease` always returns false. */
export function createSqlReader(schema: string, queries: SqlQueries): SqlReader {
  const { queryRows, queryValue, bytesType } = queries;

  async function readRecord<Desc extends DescMessage>(desc: Desc, fromClause: string, values: SqlValue[]) {
    const bytes = await queryValue<Uint8Array>(`SELECT record FROM ${schema}.${fromClause}`, values);
    return bytes === undefined ? undefined : decodeRecord(desc, bytes);
  }

  async function readRecords<Desc extends DescMessage>(desc: Desc, fromClause: string, values: SqlValue[]) {
    const results = await queryRows<[Uint8Array]>(`SELECT record FROM ${schema}.${fromClause}`, values);
    return results.map(([bytes]) => decodeRecord(desc, bytes));
  }

  // The database concatenates the rows, because transferring one row costs as much as a dozen events.
  async function listEncodedEvents(logId: string, after: number): Promise<Uint8Array[]> {
    const fromClause = `FROM ${schema}.events WHERE log = $1 AND last_sequence > $2`;
    const lastSequence = await queryValue<number | null>(
      `SELECT max(last_sequence) FROM (
        SELECT last_sequence, size, sum(size) OVER (ORDER BY last_sequence ROWS UNBOUNDED PRECEDING) AS total
        FROM (SELECT last_sequence, length(record) AS size ${fromClause} ORDER BY last_sequence LIMIT 512) AS sizes
      ) AS totals WHERE total <= ${maxBatchBytes} OR total = size`,
      [logId, after],
    );
    if (!lastSequence) return [];
    const concatenated = await queryValue<Uint8Array | null>(
      `SELECT CAST(string_agg(record, '' ORDER BY last_sequence) AS ${bytesType}) ${fromClause} AND last_sequence <= $3`,
      [logId, after, lastSequence],
    );
    // The first row may start before `after`. There are no rows if the session was just deleted.
    return concatenated ? splitBatch(concatenated).slice(after - lastSequence) : [];
  }

  const idFilter = "WHERE log = $1 AND id = $2";
  return {
    holdsLease: async () => false,
    corruptSessionReader: createCorruptSessionReader(schema, queries),
    async getSession(key) {
      const sql = `SELECT record FROM ${schema}.sessions WHERE tenant = $1 AND id = $2`;
      const bytes = await queryValue<Uint8Array>(sql, [key.tenant, key.sessionId]);
      return bytes === undefined ? undefined : decodeHead(key, bytes);
    },
    listQueue: (logId) =>
      readRecords(MessageRecordSchema, "messages WHERE log = $1 AND in_queue = 1", [logId]),
    getMessage: (logId, id) => readRecord(MessageRecordSchema, `messages ${idFilter}`, [logId, id]),
    getTurn: (logId, id) => readRecord(TurnRecordSchema, `turns ${idFilter}`, [logId, id]),
    getRequest: (logId, key) => readRecord(RequestRecordSchema, `requests ${idFilter}`, [logId, key]),
    getFile: (logId, id) =>
      queryValue<Uint8Array>(`SELECT data FROM ${schema}.files ${idFilter}`, [logId, id]),
    getFileSize: (logId, id) =>
      queryValue<number>(`SELECT length(data) FROM ${schema}.files ${idFilter}`, [logId, id]),
    async getEvent(logId, sequence) {
      const [row] = await queryRows<[number, Uint8Array]>(
        `SELECT last_sequence, record FROM ${schema}.events WHERE log = $1 AND last_sequence >= $2
          ORDER BY last_sequence LIMIT 1`,
        [logId, sequence],
      );
      const encoded = row && splitBatch(row[1]).at(sequence - row[0] - 1);
      return encoded && decodeEvent(encoded);
    },
    listEncodedEvents,
    listEvents: async (logId, after) => (await listEncodedEvents(logId, after)).map(decodeEvent),
    listEntries(logId, { toward, from = initialPositions[toward], limit }) {
      const [comparison, order] = toward === "older" ? ["<", "DESC"] : [">", "ASC"];
      const orderClause = `ORDER BY turn ${order}, place ${order}, sequence ${order} LIMIT $5`;
      const pageClause = `entries WHERE log = $1 AND (turn, place, sequence) ${comparison} ($2, $3, $4) ${orderClause}`;
      return readRecords(EntryRecordSchema, pageClause, [
        logId,
        ...from.map((component) => Math.min(component, maxInteger)),
        limit,
      ]);
    },
    async listSessions({ tenant, owner, before = Number.MAX_SAFE_INTEGER, limit }) {
      const ownerFilter = owner === undefined ? "" : "AND owner = $3";
      const results = await queryRows<[number, string, Uint8Array]>(
        `SELECT position, id, record FROM ${schema}.sessions WHERE tenant = $1 AND position < $2 ${ownerFilter}
          AND deleted = 0 ORDER BY position DESC LIMIT ${ownerFilter ? "$4" : "$3"}`,
        [tenant, before, ...(owner === undefined ? [] : [owner]), limit],
      );
      return results.map(([position, sessionId, record]) => {
        try {
          return { position, head: decodeHead({ tenant, sessionId }, record) };
        } catch (error) {
          return { position, head: create(SessionRecordSchema), error };
        }
      });
    },
    getPosition: ({ tenant, sessionId }) =>
      queryValue<number>(`SELECT position FROM ${schema}.sessions WHERE tenant = $1 AND id = $2`, [
        tenant,
        sessionId,
      ]),
    async listUnfinishedSessions() {
      const results = await queryRows<[string, string]>(
        `SELECT tenant, id FROM ${schema}.sessions WHERE runner IS NOT NULL`,
        [],
      );
      return results.map(([tenant, sessionId]) => ({ tenant, sessionId }));
    },
    getAgentSettings: async () =>
      new Map(
        await queryRows<[string, string]>(
          `SELECT agent, mid_stream_behavior FROM ${schema}.agent_settings`,
          [],
        ),
      ),
  };
}

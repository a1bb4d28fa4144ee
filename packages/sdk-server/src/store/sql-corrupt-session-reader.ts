import { randomUUID } from "node:crypto";
import { quoteText } from "../refusal.js";
import { decodeHead } from "./decode-record.js";
import { isCorruptionError, StoreError } from "./errors.js";
import type { SqlQueries } from "./sql-rows.js";
import type { CorruptSessionReader, SessionKey } from "./store.js";

/** Creates the queries for the owner and log id of a session whose head record is corrupt. */
export function createCorruptSessionReader(
  schema: string,
  { queryRows, queryValue, bytesType }: SqlQueries,
): CorruptSessionReader {
  const getColumn = (column: string, { tenant, sessionId }: SessionKey) =>
    queryValue<string>(`SELECT ${column} FROM ${schema}.sessions WHERE tenant = $1 AND id = $2`, [
      tenant,
      sessionId,
    ]);

  /** SQLite stores the log id only in the head, so this searches the logs that no readable head refers to. */
  async function findUnreferencedLog(key: SessionKey): Promise<string> {
    const logIds = new Set(
      (await queryRows<[string]>(`SELECT DISTINCT log FROM ${schema}.events`, [])).flat(),
    );
    const headRows = await queryRows<[string, string, Uint8Array]>(
      `SELECT tenant, id, record FROM ${schema}.sessions`,
      [],
    );
    let corruptCount = 0;
    for (const [tenant, sessionId, record] of headRows) {
      try {
        logIds.delete(decodeHead({ tenant, sessionId }, record).logId);
      } catch (error) {
        if (!isCorruptionError(error)) throw error;
        corruptCount++;
      }
    }
    const corruptBytes = Buffer.from((await getColumn("record", key)) ?? "");
    const candidates = [...logIds];
    const match = candidates.find((logId) => corruptBytes.includes(logId));
    if (match || candidates.length === 0) return match ?? randomUUID();
    if (candidates[0] && candidates.length === 1 && corruptCount === 1) return candidates[0];
    const message = `Session ${quoteText(key.sessionId)} cannot be deleted: its record is corrupt, and its content cannot be distinguished from that of other corrupt sessions.`;
    throw new StoreError("data_corrupt", message);
  }

  return {
    getOwner: (key) => getColumn("owner", key),
    findLogId: async (key) =>
      (bytesType === "bytea" && (await getColumn("log", key))) || findUnreferencedLog(key),
  };
}

import type { ExportPart } from "../../gen/midturn/store/v1/export_pb.js";
import type { SessionRecord } from "../../records.js";
import { quoteText } from "../../refusal.js";
import { createSqlReader } from "../sql-reader.js";
import type { SqlQueries } from "../sql-rows.js";
import type { Changes, SessionKey } from "../store.js";
import { ImportError } from "./frames.js";

/** An open transaction on a SQL store. */
export interface ImportTransaction extends SqlQueries {
  readonly schema: string;
  write(key: SessionKey, changes: Changes): Promise<void>;
}

/** Inserts an export's parts, overwriting nothing. Returns the number of sessions, excluding deleted ones. */
export async function importParts(
  transaction: ImportTransaction,
  parts: AsyncIterable<ExportPart>,
): Promise<number> {
  const reader = createSqlReader(transaction.schema, transaction);
  const settings = await reader.getAgentSettings();
  let currentHead: SessionRecord | undefined;
  let sessionCount = 0;

  for await (const part of parts) {
    for (const { agentId, midStreamBehavior } of part.settings) {
      const stored = settings.get(agentId);
      if (stored === midStreamBehavior) continue;
      if (stored !== undefined) throw createSettingConflictError(agentId, stored, midStreamBehavior);
      const insertSql = `INSERT INTO ${transaction.schema}.agent_settings VALUES ($1, $2) RETURNING agent`;
      await transaction.queryRows(insertSql, [agentId, midStreamBehavior]);
    }

    const { head } = part;
    currentHead = head ?? currentHead;
    if (!currentHead) continue;
    const key = { tenant: currentHead.tenant, sessionId: currentHead.session?.id ?? "" };
    const existingHead = head && (await reader.getSession(key));
    if (existingHead) throw createSessionConflictError(key, existingHead);
    if (head && !head.deleted) sessionCount++;
    const files = new Map(part.files.map(({ id, data }) => [id, data]));
    await transaction.write(key, { ...part, logId: currentHead.logId, head, files });
  }
  return sessionCount;
}

function createSessionConflictError(
  { tenant, sessionId }: SessionKey,
  { deleted }: SessionRecord,
): ImportError {
  const session = `The session ${quoteText(sessionId)}${tenant && ` of the tenant ${quoteText(tenant)}`}`;
  const state = deleted
    ? "was deleted from this store, and its id can't be used again"
    : "already exists in this store";
  return new ImportError(`${session} ${state}.`);
}

function createSettingConflictError(agentId: string, stored: string, exported: string): ImportError {
  const difference = `is set to ${quoteText(stored)} in this store, and to ${quoteText(exported)} in the file`;
  return new ImportError(`The agent ${quoteText(agentId)} ${difference}. Reset it with UpdateAgent first.`);
}

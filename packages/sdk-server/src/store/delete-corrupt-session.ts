import { create } from "@bufbuild/protobuf";
import { SessionRecordSchema } from "../records.js";
import { isCorruptionError } from "./errors.js";
import type { SessionKey, Store } from "./store.js";

/**
 * Replaces a session that cannot be loaded with a tombstone, and erases its content.
 *
 * @throws {StoreError} If its content cannot be found or erased.
 */
export async function deleteCorruptSession(store: Store, key: SessionKey, owner: string): Promise<void> {
  const { logId, agentId } = await store.getSession(key).then(
    (head) => ({ logId: head?.logId, agentId: head?.session?.agentId }),
    async (error) => {
      if (!isCorruptionError(error)) throw error;
      return { logId: await store.corruptSessionReader?.findLogId(key), agentId: "" };
    },
  );
  if (!logId) return;
  const session = { id: key.sessionId, owner, agentId: agentId ?? "" };
  const head = create(SessionRecordSchema, {
    tenant: key.tenant,
    logId,
    session,
    deleted: true,
    isErasurePending: true,
  });
  const content = { events: [], messages: [], entries: [], turns: [], requests: [], files: new Map() };
  await store.transact(key, async () => ({ logId, head, ...content }));
}

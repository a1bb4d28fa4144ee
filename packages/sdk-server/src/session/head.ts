import { create } from "@bufbuild/protobuf";
import { applyEvent, type FoldedSession, type Session } from "@midturn/protocol";
import { getMessage, type SessionRecord, SessionRecordSchema } from "../records.js";
import { getQueuedBytes } from "../rules/content.js";
import { compareRecords } from "../rules/queue-order.js";
import type { SessionState } from "../rules/state.js";
import type { SessionKey, StoreReader } from "../store/store.js";
import { isSameEvent } from "./event-digest.js";

/** A deleted session. Only its id, its owner and, until erasure completes, its agent id are stored. */
export interface Tombstone {
  readonly deleted: true;
  readonly logId: string;
  readonly session: Session;
  /** Whether `Harness.forget` has yet to succeed. */
  readonly isErasurePending: boolean;
}

/** A session's state or tombstone, or `undefined` if it was never created. */
export type SessionSlot = SessionState | Tombstone | undefined;

/** Returns the session's state, unless it is deleted or was never created. */
export function getLiveState(slot: SessionSlot): SessionState | undefined {
  return slot && "deleted" in slot ? undefined : slot;
}

/** Whether `slot` is a deleted session for which `Harness.forget` has yet to succeed. */
export function isErasurePending(slot: SessionSlot): slot is Tombstone & { isErasurePending: true } {
  return !!slot && "deleted" in slot && slot.isErasurePending;
}

/** Returns the head record to store for a session. */
export function toHeadRecord(tenant: string, slot: SessionState | Tombstone): SessionRecord {
  if ("deleted" in slot) {
    const { id, owner } = slot.session;
    const agentId = slot.isErasurePending ? slot.session.agentId : "";
    return create(SessionRecordSchema, { tenant, ...slot, session: { id, owner, agentId } });
  }
  const { logId, format1Sequence, session, sequence, run, saved, rewindSequence, wakeTime, turnRequest } =
    slot;
  const turn = slot.turn && { ...slot.turn, step: undefined, approvals: [], inputRequests: [] };
  return create(SessionRecordSchema, {
    tenant,
    logId,
    format1Sequence,
    session,
    sequence,
    turn,
    run,
    saved,
    rewindSequence,
    wakeTime,
    turnRequest,
  });
}

/**
 * Loads a session. The cost depends on its queue and its open step, not on its history. Events of the open step
 * that `cached` already includes are not read again.
 */
export async function loadSession(
  reader: StoreReader,
  key: SessionKey,
  cached?: SessionSlot,
): Promise<SessionSlot> {
  const head = await reader.getSession(key);
  if (!head?.session) return undefined;
  const { logId, session, run, saved, rewindSequence, wakeTime, turnRequest } = head;
  if (head.deleted) return { deleted: true, logId, session, isErasurePending: head.isErasurePending };

  const records = (await reader.listQueue(logId)).sort(compareRecords);
  let { turn, sequence } = head;
  if (turn && run?.stepSequence) {
    const cachedState = getLiveState(cached);
    const start =
      cachedState?.run?.stepSequence === run.stepSequence
        ? cachedState
        : { turn, sequence: run.stepSequence - 1 };
    ({ turn, sequence } = await replayEvents(reader, logId, {
      session,
      turn: start.turn,
      sequence: start.sequence,
      queue: [],
      transcript: [],
    }));
  }
  const queue = records.map(getMessage);
  const queueBytes = queue.reduce((bytes, message) => bytes + getQueuedBytes(message), 0);
  const lastEvent = sequence > 0 ? await reader.getEvent(logId, sequence) : undefined;
  const { format1Sequence = sequence } = head;
  return {
    logId,
    format1Sequence,
    lastEvent,
    session,
    turn,
    run,
    saved,
    sequence,
    records,
    queue,
    queueBytes,
    rewindSequence,
    wakeTime,
    turnRequest,
  };
}

/** Whether the stored log still contains the last event of `state`. A log that was restored may not. */
export async function isStateStored(reader: StoreReader, state: SessionState): Promise<boolean> {
  return !state.lastEvent || isSameEvent(await reader.getEvent(state.logId, state.sequence), state.lastEvent);
}

async function replayEvents(
  reader: StoreReader,
  logId: string,
  folded: FoldedSession,
): Promise<FoldedSession> {
  for (;;) {
    const events = await reader.listEvents(logId, folded.sequence);
    if (events.length === 0) return folded;
    for (const event of events) applyEvent(folded, event);
  }
}

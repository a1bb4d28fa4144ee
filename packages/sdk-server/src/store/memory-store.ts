import { setImmediate } from "node:timers/promises";
import { isFinal, type SessionEvent } from "@midturn/protocol";
import { createKeyedMutex } from "../keyed-mutex.js";
import {
  type EntryRecord,
  getMessage,
  type MessageRecord,
  type RequestRecord,
  type TurnRecord,
} from "../records.js";
import { sliceBatch } from "../size-estimates.js";
import {
  type Changes,
  comparePositions,
  type EntryPosition,
  type EntryQuery,
  getEntryPosition,
  isUnfinished,
  type ListedSession,
  type SessionKey,
  type Store,
  serializeKey,
} from "./store.js";

class Log {
  readonly events: SessionEvent[] = [];
  readonly entries: EntryRecord[] = [];
  readonly messages = new Map<string, MessageRecord>();
  readonly queue = new Map<string, MessageRecord>();
  readonly turns = new Map<string | undefined, TurnRecord>();
  readonly requests = new Map<string, RequestRecord>();
  readonly files = new Map<string, Uint8Array>();
}

/** Creates an in-memory store, for tests and demos. Its data is lost when the process exits. */
export function createMemoryStore(): Store {
  const sessions = new Map<string, ListedSession & { key: SessionKey }>();
  const logs = new Map<string, Log>();
  const settings = new Map<string, string>();
  const withLock = createKeyedMutex();

  function commit(key: SessionKey, changes: Changes): void {
    const { head, logId } = changes;
    const position = sessions.get(serializeKey(key))?.position ?? sessions.size + 1;
    if (head) sessions.set(serializeKey(key), { key, position, head });
    if (head?.deleted) logs.delete(logId);
    else logs.set(logId, appendChanges(logs.get(logId) ?? new Log(), changes));
  }

  const store: Store = {
    durable: false,
    transact: (key, decide) =>
      withLock(serializeKey(key), async () => {
        const changes = await decide(store, 0);
        if (!changes) return 0;
        // Yields, so that a harness that does no other I/O cannot starve the event loop.
        await setImmediate();
        commit(key, changes);
        return 0;
      }),
    holdsLease: async () => false,
    getSession: async (key) => sessions.get(serializeKey(key))?.head,
    listQueue: async (logId) => [...(logs.get(logId)?.queue.values() ?? [])],
    getMessage: async (logId, id) => logs.get(logId)?.messages.get(id),
    getTurn: async (logId, id) => logs.get(logId)?.turns.get(id),
    getRequest: async (logId, key) => logs.get(logId)?.requests.get(key),
    getFile: async (logId, id) => logs.get(logId)?.files.get(id),
    getFileSize: async (logId, id) => logs.get(logId)?.files.get(id)?.length,
    getEvent: async (logId, sequence) => logs.get(logId)?.events[sequence - 1],
    listEvents: async (logId, after) => sliceBatch(logs.get(logId)?.events ?? [], after),
    listEntries: async (logId, query) => sliceEntries(logs.get(logId)?.entries ?? [], query),
    listSessions: async ({ tenant, owner, before = Infinity, limit }) =>
      [...sessions.values()]
        .filter(({ head, position }) => head.tenant === tenant && !head.deleted && position < before)
        .filter(({ head }) => owner === undefined || head.session?.owner === owner)
        .reverse()
        .slice(0, limit)
        .map(({ position, head }) => ({ position, head })),
    getPosition: async (key) => sessions.get(serializeKey(key))?.position,
    listUnfinishedSessions: async () =>
      [...sessions.values()].filter(({ head }) => isUnfinished(head)).map(({ key }) => key),
    getAgentSettings: async () => new Map(settings),
    async setAgentSetting(agentId, behavior) {
      if (behavior === undefined) settings.delete(agentId);
      else settings.set(agentId, behavior);
    },
    close: () => setImmediate(),
  };
  return store;
}

function appendChanges(log: Log, changes: Changes): Log {
  for (const event of changes.events) log.events.push(event);
  for (const record of changes.messages) {
    const message = getMessage(record);
    log.messages.set(message.id, record);
    if (isFinal(message)) log.queue.delete(message.id);
    else log.queue.set(message.id, record);
  }
  if (changes.firstRemovedPosition)
    log.entries.length = countEntriesBefore(log.entries, changes.firstRemovedPosition);
  for (const record of changes.entries) {
    log.entries.splice(countEntriesBefore(log.entries, getEntryPosition(record)), 0, record);
  }
  for (const record of changes.turns) log.turns.set(record.turn?.id, record);
  for (const record of changes.requests) log.requests.set(record.key, record);
  for (const [id, data] of changes.files) log.files.set(id, data);
  return log;
}

function sliceEntries(entries: EntryRecord[], { toward, from, limit }: EntryQuery): EntryRecord[] {
  if (toward === "newer") {
    const start = from ? countEntriesBefore(entries, [from[0], from[1], from[2] + 1]) : 0;
    return entries.slice(start, start + limit);
  }
  const end = from ? countEntriesBefore(entries, from) : entries.length;
  return entries.slice(Math.max(0, end - limit), end).reverse();
}

function countEntriesBefore(entries: EntryRecord[], position: EntryPosition): number {
  return entries.findLastIndex((record) => comparePositions(getEntryPosition(record), position) < 0) + 1;
}

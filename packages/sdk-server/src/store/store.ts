import { getEntrySortKey, type SessionEvent, type TranscriptEntry } from "@midturn/protocol";
import type { Logger } from "../logger.js";
import type { EntryRecord, MessageRecord, RequestRecord, SessionRecord, TurnRecord } from "../records.js";

/** Persistent storage for sessions. A store contains no queue logic. */
export interface Store extends StoreReader {
  /** Whether committed data survives a crash. */
  readonly durable: boolean;
  /** Set if several hosts can share this store. */
  readonly cluster?: Cluster;
  /** Set if the store keeps encoded records, which can become corrupt. */
  readonly corruptSessionReader?: CorruptSessionReader;
  /**
   * Locks a session, calls `decide` to read it, and atomically commits the changes that it returns. After a
   * rejection the outcome is unknown. `decide` receives the session's version before the commit, and the
   * result is the version after it. Without a `cluster`, versions are always 0.
   */
  transact(
    key: SessionKey,
    decide: (reader: StoreReader, version: number) => Promise<Changes | undefined>,
  ): Promise<number>;
  /** Lists sessions that are not deleted, newest first. */
  listSessions(query: SessionQuery): Promise<ListedSession[]>;
  /** Returns a session's `ListedSession.position`, even if the session is deleted. */
  getPosition(key: SessionKey): Promise<number | undefined>;
  /** Lists the sessions for which `isUnfinished` is true. */
  listUnfinishedSessions(): Promise<SessionKey[]>;
  /** Returns the stored mid-stream behavior of each agent that has one. */
  getAgentSettings(): Promise<Map<string, string>>;
  /** Stores an agent's mid-stream behavior, or removes it if `behavior` is `undefined`. */
  setAgentSetting(agentId: string, behavior: string | undefined): Promise<void>;
  /** @throws {StoreError} If the store's files were deleted or replaced, or it has found corrupt pages. */
  checkHealth?(): void;
  /** Commits pending writes, and releases the store for another host. */
  close(): Promise<void>;
}

/** Reads a session's owner and log id without decoding its head, which may be corrupt. */
export interface CorruptSessionReader {
  getOwner(key: SessionKey): Promise<string | undefined>;
  /** @throws {StoreError} If the log id cannot be determined. */
  findLogId(key: SessionKey): Promise<string>;
}

/** Membership and change notifications for hosts that share a store. */
export interface Cluster {
  /** Acquires a lease, renews it until the store closes, and subscribes `member` to other hosts' commits. */
  join(member: ClusterMember): Promise<void>;
  /** A number that increases with each commit to a session. A restored store does not reuse one. */
  getVersion(key: SessionKey): Promise<number>;
  /** This host's current lease. */
  readonly lease: Lease;
  /** Returns `lease`, after waiting for the next renewal if it has expired. */
  waitForLease(): Promise<Lease>;
  /** The `advertisedAgents` of each other host that holds a lease, by host id, as last read. */
  readonly peers: ReadonlyMap<string, string>;
  /** Reads `peers` again. It can be called within a transaction. */
  refreshPeers(): Promise<void>;
}

/** One uninterrupted period in which no peer can take over a host's turns. */
export interface Lease {
  /** Computed without I/O. Once false, it stays false. */
  readonly isValid: boolean;
}

/** The interface that a host presents to its cluster. */
export interface ClusterMember {
  readonly id: string;
  readonly logger: Logger;
  /** A JSON object that describes the agents whose turns this host runs. */
  readonly advertisedAgents: string;
  /** Called shortly after every commit. Notifications can be duplicated, merged or delayed. */
  onCommit(notification: CommitNotification): void;
  /** Called when the data may have been replaced by an earlier copy, as in a restore or a failover. */
  onStoreReplaced(): void;
}

/** A session's position after a commit. */
export interface CommitNotification extends SessionKey {
  readonly logId: string;
  readonly version: number;
  readonly sequence: number;
  readonly deleted: boolean;
  /** Whether anything other than deltas may have changed. */
  readonly headChanged: boolean;
  /** Whether it has a turn that no live host runs. */
  readonly orphaned: boolean;
  /** The id of the host that its turn is assigned to. */
  readonly runnerId?: string | null;
}

/** Reads committed data. A session's content is keyed by the `logId` in its head record. */
export interface StoreReader {
  /** Whether a host holds a lease. Without a `cluster`, none does. */
  holdsLease(hostId: string): Promise<boolean>;
  getSession(key: SessionKey): Promise<SessionRecord | undefined>;
  /** Returns the messages that are neither delivered nor withdrawn, in any order. */
  listQueue(logId: string): Promise<MessageRecord[]>;
  getMessage(logId: string, id: string): Promise<MessageRecord | undefined>;
  getTurn(logId: string, id: string): Promise<TurnRecord | undefined>;
  getRequest(logId: string, key: string): Promise<RequestRecord | undefined>;
  getFile(logId: string, id: string): Promise<Uint8Array | undefined>;
  getFileSize(logId: string, id: string): Promise<number | undefined>;
  /** Returns the event with this sequence, if the log contains it. */
  getEvent(logId: string, sequence: number): Promise<SessionEvent | undefined>;
  /** Returns about one frame of events with a sequence above `after`. Empty only at the end of the log. */
  listEvents(logId: string, after: number): Promise<SessionEvent[]>;
  /** Like `listEvents`, but returns each event as length-prefixed Protobuf binary. */
  listEncodedEvents?(logId: string, after: number): Promise<Uint8Array[]>;
  /** Returns transcript entries in the direction `query.toward`, starting after `query.from` or at that end. */
  listEntries(logId: string, query: EntryQuery): Promise<EntryRecord[]>;
}

/** Identifies a session. Session ids are scoped to a tenant. */
export interface SessionKey {
  readonly tenant: string;
  readonly sessionId: string;
}

/** One session's part of a commit. A head marked `deleted` erases the session's content. */
export interface Changes {
  readonly logId: string;
  readonly head: SessionRecord | undefined;
  readonly events: readonly SessionEvent[];
  readonly messages: readonly MessageRecord[];
  /** If set, the stored entries at and after this position are deleted before `entries` are added. */
  readonly firstRemovedPosition?: EntryPosition | undefined;
  readonly entries: readonly EntryRecord[];
  readonly turns: readonly TurnRecord[];
  readonly requests: readonly RequestRecord[];
  /** Keyed by content hash, so an id that is already stored has the same data. */
  readonly files: ReadonlyMap<string, Uint8Array>;
}

/** Selects a page of sessions. */
export interface SessionQuery {
  readonly tenant: string;
  /** Only this owner's sessions. @defaultValue All owners. */
  readonly owner?: string | undefined;
  /** Only sessions with a lower `position`. */
  readonly before?: number | undefined;
  readonly limit: number;
}

/** A session's head record, and its position in creation order. */
export interface ListedSession {
  readonly position: number;
  /** Empty if `error` is set. */
  readonly head: SessionRecord;
  /** Set if the head is corrupt. */
  readonly error?: unknown;
}

/** Selects a page of a transcript. */
export interface EntryQuery {
  readonly toward: "older" | "newer";
  readonly from?: EntryPosition | undefined;
  readonly limit: number;
}

/** The sort key of a transcript entry, compared element by element. */
export type EntryPosition = readonly [turnSequence: number, indexInTurn: number, sequence: number];

/** Returns an entry's sort key. */
export function getEntryPosition(record: EntryRecord): EntryPosition {
  const entry = record.entry as TranscriptEntry;
  return [record.turnSequence, getEntrySortKey(entry), entry.sequence];
}

/** Compares two entry positions. The result is negative if `left` is earlier in the transcript. */
export function comparePositions(left: EntryPosition, right: EntryPosition): number {
  return left[0] - right[0] || left[1] - right[1] || left[2] - right[2];
}

/** Whether a host must act on a session without a client call: it has a turn, a timer or a pending erasure. */
export function isUnfinished({ run, wakeTime, isErasurePending }: SessionRecord): boolean {
  return run !== undefined || Boolean(wakeTime) || isErasurePending;
}

/** Serializes a session key, for use as a map key. */
export function serializeKey({ tenant, sessionId }: SessionKey): string {
  return `${tenant.length}:${tenant}${sessionId}`;
}

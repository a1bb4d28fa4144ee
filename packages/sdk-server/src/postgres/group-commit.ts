import type pg from "pg";
import { type SessionKey, type Store, type StoreReader, serializeKey } from "../store/store.js";
import { computeNextVersion, type SessionWrite, writeChanges } from "./commit.js";
import { createQueries, type Queries, runInTransaction } from "./connection.js";
import { lockSession, tryLockSessions } from "./locks.js";

/** Maximum number of sessions in one transaction. It bounds how long the locks are held. */
const maxGroupSize = 128;

interface GroupMember {
  readonly key: SessionKey;
  readonly decide: Parameters<Store["transact"]>[1];
  resolve(version: number): void;
  reject(error: unknown): void;
}

/** The store's resources that a group commit uses. */
export interface GroupCommitOptions {
  readonly pool: pg.Pool;
  createReader(queries: Queries): StoreReader;
  getHostId(): string;
}

/**
 * Creates `Store.transact`. Calls that arrive while a transaction is being opened share it, including its round
 * trips and its fsync. A session that is new, or locked by another transaction, gets a separate transaction.
 */
export function createGroupCommit({ pool, createReader, getHostId }: GroupCommitOptions): Store["transact"] {
  let openGroup: Map<string, GroupMember> | undefined;

  async function lockMembers(queries: Queries, members: GroupMember[]): Promise<(number | null)[]> {
    const keys = members.map(({ key }) => key);
    const [firstKey] = keys;
    return firstKey && keys.length === 1
      ? [await lockSession(queries, firstKey)]
      : tryLockSessions(queries, keys);
  }

  /** Returns callbacks that settle the members' promises, to be called after the commit. */
  async function decideAndWrite(queries: Queries, group: Map<string, GroupMember>): Promise<(() => void)[]> {
    const members = [...group.values()];
    const versions = await lockMembers(queries, members);
    const reader = createReader(queries);
    const writes: SessionWrite[] = [];
    const callbacks: (() => void)[] = [];
    await Promise.all(
      members.map(async (member, index) => {
        const version = versions[index] ?? null;
        if (version === null) {
          group.delete(serializeKey(member.key));
          return commitSeparately(member);
        }
        try {
          const changes = await member.decide(reader, version);
          const nextVersion = changes ? computeNextVersion(version) : version;
          if (changes) writes.push([member.key, changes, nextVersion]);
          callbacks.push(() => member.resolve(nextVersion));
        } catch (error) {
          callbacks.push(() => member.reject(error));
        }
      }),
    );
    await writeChanges(queries, getHostId(), writes);
    return callbacks;
  }

  async function commitGroup(group: Map<string, GroupMember>): Promise<void> {
    const closeGroup = () => {
      if (openGroup === group) openGroup = undefined;
    };
    try {
      const callbacks = await runInTransaction(pool, (client) => {
        closeGroup();
        return decideAndWrite(createQueries(client), group);
      });
      for (const callback of callbacks) callback();
    } catch (error) {
      closeGroup();
      for (const { reject } of group.values()) reject(error);
    }
  }

  function commitSeparately(member: GroupMember): void {
    void commitGroup(new Map([[serializeKey(member.key), member]]));
  }

  return (key, decide) =>
    new Promise((resolve, reject) => {
      const [serializedKey, member] = [serializeKey(key), { key, decide, resolve, reject }];
      if (openGroup?.has(serializedKey)) commitSeparately(member);
      else if (openGroup && openGroup.size < maxGroupSize) openGroup.set(serializedKey, member);
      else {
        openGroup = new Map([[serializedKey, member]]);
        void commitGroup(openGroup);
      }
    });
}

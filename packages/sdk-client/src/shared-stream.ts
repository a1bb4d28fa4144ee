import { type Capabilities, SessionService, type StreamSessionsResponse } from "@midturn/protocol";
import { addAbortListener, createDeferred } from "./async.js";
import { fromStreamError, type MidturnError } from "./errors.js";
import { createStreamEndedError, getIdleTimeoutMs, retryWithBackoff } from "./reconnect.js";
import type { Rpc } from "./rpc.js";

/** One session's subscription to the shared stream. */
export interface SessionSubscription {
  readonly sessionId: string;
  readonly capabilities: Capabilities | undefined;
  getCursor(): string;
  /** An exception removes the session from the stream. */
  onFrame(frame: StreamSessionsResponse): void;
  /** Called when the stream fails and will be reopened. */
  onDisconnect(error: MidturnError): void;
}

/** Streams a session until `signal` aborts, the host refuses it, or its `onFrame` throws. */
export type SharedStream = (subscription: SessionSubscription, signal: AbortSignal) => Promise<never>;

interface Member extends SessionSubscription {
  fail(error: unknown): void;
  shard?: StreamShard;
}

/** One `StreamSessions` call. */
interface StreamShard {
  readonly members: Map<string, Member>;
  /** Whether the open call's sessions differ from `members`. */
  isOutdated: boolean;
  abortController?: AbortController;
}

/** Multiplexes a client's watched sessions over as few calls as `maxSessionsPerStream` allows. */
export function createSharedStream(rpc: Rpc): SharedStream {
  const members = new Set<Member>();
  let shards: StreamShard[] = [];
  let rebalanceTimer: ReturnType<typeof setTimeout> | undefined;

  // The cost of reopening a call is proportional to its sessions, so the debounce delay is too.
  function scheduleRebalance() {
    if (members.size > 0)
      rebalanceTimer ??= setTimeout(rebalanceShards, Math.min(1_000, 3 * (members.size - 1)));
    else {
      clearTimeout(rebalanceTimer);
      rebalanceShards();
    }
  }

  function rebalanceShards() {
    rebalanceTimer = undefined;
    let shardCapacity = 2 ** 32;
    for (const { capabilities } of members)
      shardCapacity = Math.min(shardCapacity, capabilities?.limits?.maxSessionsPerStream || shardCapacity);

    shards.sort((a, b) => b.members.size - a.members.size);
    const shardCount = Math.ceil(members.size / shardCapacity);
    const retainedShards = new Set(
      shards.filter((shard) => shard.members.size <= shardCapacity).slice(0, shardCount),
    );
    for (const shard of shards) if (!retainedShards.has(shard)) shard.abortController?.abort();
    shards = [...retainedShards];

    let shardIndex = 0;
    for (const member of members) {
      if (member.shard && retainedShards.has(member.shard)) continue;
      while (shards[shardIndex]?.members.size === shardCapacity) shardIndex++;
      member.shard = shards[shardIndex] ??= { members: new Map(), isOutdated: true };
      member.shard.members.set(member.sessionId, member);
      member.shard.isOutdated = true;
    }
    for (const shard of shards) if (shard.isOutdated) openShard(shard);
  }

  function openShard(shard: StreamShard) {
    shard.isOutdated = false;
    shard.abortController?.abort();
    shard.abortController = new AbortController();
    const { signal } = shard.abortController;
    const onDisconnect = (error: MidturnError) => {
      for (const member of shard.members.values()) member.onDisconnect(error);
    };
    retryWithBackoff(
      rpc,
      signal,
      (timeoutMultiplier) => readShard(shard, timeoutMultiplier, signal),
      onDisconnect,
    ).catch((error) => {
      if (!signal.aborted) for (const member of shard.members.values()) member.fail(error);
    });
  }

  async function readShard(shard: StreamShard, timeoutMultiplier: number, signal: AbortSignal) {
    const shardMembers = [...shard.members.values()];
    const sessions = shardMembers.map((member) => ({
      sessionId: member.sessionId,
      cursor: member.getCursor(),
    }));
    const idleTimeoutMs =
      timeoutMultiplier *
      shardMembers.reduce(
        (maxTimeoutMs, member) => Math.max(maxTimeoutMs, getIdleTimeoutMs(member.capabilities)),
        0,
      );
    for await (const frame of rpc.stream(
      SessionService.method.streamSessions,
      { sessions },
      { signal, idleTimeoutMs },
    )) {
      signal.throwIfAborted();
      const member = shard.members.get(frame.sessionId);
      try {
        if (frame.events.length > 0 || !frame.error) member?.onFrame(frame);
        if (frame.error) throw fromStreamError(frame.error);
      } catch (error) {
        member?.fail(error);
      }
    }
    throw createStreamEndedError();
  }

  function removeMember(member: Member) {
    if (!members.delete(member)) return;
    const { shard } = member;
    if (shard) {
      shard.members.delete(member.sessionId);
      shard.isOutdated = true;
      if (shard.members.size === 0) shard.abortController?.abort();
    }
    scheduleRebalance();
  }

  return (subscription, signal) => {
    const { promise, reject } = createDeferred<never>();
    const member: Member = {
      ...subscription,
      fail(error) {
        removeMember(member);
        removeAbortListener();
        reject(error);
      },
    };
    let removeAbortListener = () => {};
    members.add(member);
    scheduleRebalance();
    removeAbortListener = addAbortListener(signal, () => member.fail(signal.reason));
    return promise;
  };
}

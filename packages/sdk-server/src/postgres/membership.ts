import { setTimeout } from "node:timers/promises";
import type pg from "pg";
import { describeError } from "../logger.js";
import type { ClusterMember, CommitNotification, Lease } from "../store/store.js";
import { createQueries, type HostConnectionConfig, type Queries } from "./connection.js";
import { driver } from "./driver.js";
import { getInstant, LocalLease } from "./lease.js";
import { buildNotificationSql, notificationChannel } from "./notifications.js";
import { migrateSchema } from "./schema.js";
import { StallDetector } from "./stall-detector.js";

/** The number of heartbeats in one `leaseMs`. Each renews the lease and sweeps the sessions. */
const heartbeatsPerLease = 6;

// No host of this release reads `lease_end`. The second column changes when the data is restored or truncated,
// or the server is restarted or replaced.
const renewSql = `INSERT INTO midturn.hosts (id, lease_end, lease_ms, agents)
  VALUES ($1, clock_timestamp() + $2::int * interval '1 millisecond', $2, $3)
  ON CONFLICT (id) DO UPDATE SET lease_end = excluded.lease_end
  RETURNING pg_current_snapshot()::text, (SELECT concat_ws('/', xmin, tableoid,
    pg_relation_filenode('midturn.sessions'), pg_postmaster_start_time()) FROM midturn.format)`;

// Every renewal changes the row's `xmin`.
const peersSql = `SELECT id, xmin::text, coalesce(lease_ms, $2), coalesce(agents, '{}')
  FROM midturn.hosts WHERE id <> $1 ORDER BY id`;
const expireLeaseSql = "DELETE FROM midturn.hosts WHERE id = $1 AND xmin::text = $2";

// The server's timeouts do not apply while it is blocked on reading a partial statement or on sending a result.
const lockHoldersSql = `SELECT pid, concat(backend_xid, ' ', query_start) AS marker FROM pg_stat_activity AS holder
  WHERE datname = current_database() AND usename = current_user AND wait_event_type = 'Client'
    AND backend_xid IS NOT NULL AND EXISTS (SELECT FROM pg_locks
      WHERE pid = holder.pid AND relation = 'midturn.sessions'::regclass AND mode = 'RowShareLock')`;
const terminateSql = `SELECT pg_terminate_backend(pid) FROM (${lockHoldersSql}) AS holders WHERE pid = $1 AND marker = $2`;

// The upper bound excludes rows restored from another server, whose transaction ids are meaningless here.
const changedSinceSweepSql = `(NOT pg_visible_in_snapshot(head_xid, $1::pg_snapshot)
  AND head_xid >= pg_snapshot_xmin($1::pg_snapshot) AND head_xid < pg_snapshot_xmax(pg_current_snapshot()))`;

// Deltas do not update `head_xid` or its index, but only a session with a running turn receives deltas.
const sweepSql = `SELECT ${buildNotificationSql({
  headChanged: changedSinceSweepSql,
  orphaned: "runner IS NOT NULL AND runner NOT IN (SELECT id FROM midturn.hosts)",
})} FROM midturn.sessions WHERE runner IS NOT NULL OR ${changedSinceSweepSql}`;

/**
 * One host's membership in the cluster: its lease, the expiry of its peers' leases, notifications, and the sweep
 * that recovers lost notifications. It has a dedicated connection, so that a busy pool cannot delay a renewal.
 */
export class Membership {
  /** The advertised agents of each other host that holds a lease, by host id. */
  peers: ReadonlyMap<string, string> = new Map();
  lease: LocalLease;
  readonly #shutdownController = new AbortController();
  readonly #peerStallDetector = new StallDetector<string>();
  readonly #lockHolderStallDetector = new StallDetector<number>();
  #member: ClusterMember | undefined;
  #client: pg.Client | undefined;
  #queries: Queries | undefined;
  #heartbeatLoop: Promise<void> | undefined;
  #nextRenewal = Promise.withResolvers<void>();
  /** The `pg_snapshot` from the start of the last sweep. */
  #sweptSnapshot: string | undefined;
  #storeIdentity: string | undefined;

  constructor(
    private readonly config: HostConnectionConfig,
    private readonly leaseMs: number,
  ) {
    this.lease = new LocalLease(leaseMs);
  }

  /** This host's id, or an empty string before `join`. */
  get hostId(): string {
    return this.#member?.id ?? "";
  }

  async join(member: ClusterMember): Promise<void> {
    this.#member = member;
    await this.#sendHeartbeat(member);
    this.#heartbeatLoop = this.#runHeartbeatLoop(member);
  }

  /** Releases the lease, so that peers need not wait for its expiry. If the query fails, the lease expires. */
  async leave(): Promise<void> {
    this.#shutdownController.abort();
    await this.#heartbeatLoop;
    this.#nextRenewal.resolve();
    await this.#queries?.queryRows("DELETE FROM midturn.hosts WHERE id = $1", [this.hostId]).catch(() => {});
    await this.#client?.end();
  }

  async waitForLease(): Promise<Lease> {
    if (!this.lease.isValid) await this.#nextRenewal.promise;
    return this.lease;
  }

  /** Reads `peers` again. While the connection is down, the last known peers remain. */
  async refreshPeers(): Promise<void> {
    if (this.#queries) await this.#readPeers(this.#queries).catch(() => {});
  }

  async #runHeartbeatLoop(member: ClusterMember): Promise<void> {
    const { signal } = this.#shutdownController;
    let wasFailing = false;
    while (await setTimeout(this.leaseMs / heartbeatsPerLease, true, { signal }).catch(() => false)) {
      try {
        await this.#sendHeartbeat(member);
        wasFailing = false;
      } catch (error) {
        if (!wasFailing)
          member.logger.error({ error: describeError(error) }, "Lease renewal failed; reconnecting.");
        wasFailing = true;
        void this.#client?.end();
        this.#client = this.#queries = undefined;
      }
    }
  }

  async #sendHeartbeat(member: ClusterMember): Promise<void> {
    const queries = this.#queries ?? (await this.#connect(member));
    const sentAt = getInstant();
    const [[snapshot, storeIdentity] = ["", ""]] = await queries.queryRows<[string, string]>(renewSql, [
      member.id,
      this.leaseMs,
      member.advertisedAgents,
    ]);
    // An outage that interrupted this host's renewals may have interrupted its peers' too.
    if (!this.lease.isValid) this.#peerStallDetector.reset();
    this.lease = this.lease.renew(sentAt);
    this.#nextRenewal.resolve();
    this.#nextRenewal = Promise.withResolvers();

    if (storeIdentity !== (this.#storeIdentity ?? storeIdentity)) {
      this.#sweptSnapshot = undefined;
      member.onStoreReplaced();
    }
    this.#storeIdentity = storeIdentity;

    await this.#expireStalledPeers(queries);
    const notifications = await queries.queryRows<[CommitNotification]>(sweepSql, [
      this.#sweptSnapshot ?? snapshot,
    ]);
    this.#sweptSnapshot = snapshot;
    for (const [notification] of notifications) member.onCommit(notification);
    await this.#terminateStalledLockHolders(queries);
  }

  async #readPeers({ queryRows }: Queries): Promise<PeerRow[]> {
    const peerRows = await queryRows<PeerRow>(peersSql, [this.hostId, this.leaseMs]);
    this.peers = new Map(peerRows.map(([id, , , agents]) => [id, agents]));
    return peerRows;
  }

  /** Deletes the row of each peer that has not renewed for its own `leaseMs`, unless it renews first. */
  async #expireStalledPeers(queries: Queries): Promise<void> {
    const samples = (await this.#readPeers(queries)).map(([key, marker, timeoutMs]) => ({
      key,
      marker,
      timeoutMs,
    }));
    const stalledPeers = this.#peerStallDetector.findStalled(samples);
    for (const { key, marker } of stalledPeers) await queries.queryRows(expireLeaseSql, [key, marker]);
    if (stalledPeers.length > 0) await this.#readPeers(queries);
  }

  async #terminateStalledLockHolders({ queryRows }: Queries): Promise<void> {
    const holders = await queryRows<[number, string]>(lockHoldersSql);
    const samples = holders.map(([key, marker]) => ({ key, marker, timeoutMs: this.leaseMs }));
    for (const { key, marker } of this.#lockHolderStallDetector.findStalled(samples))
      await queryRows(terminateSql, [key, marker]);
  }

  async #connect(member: ClusterMember): Promise<Queries> {
    const client = new driver.Client(this.config);
    this.#client = client;
    // The next heartbeat fails and reconnects.
    client.on("error", () => {});
    client.on("notification", ({ payload = "" }) => {
      const notification = payload.startsWith(member.id) ? undefined : parseNotification(payload);
      if (notification) member.onCommit(notification);
    });
    await client.connect();
    await this.config.onConnect(client);
    await migrateSchema(client);
    await client.query(`LISTEN ${notificationChannel}`);
    this.#peerStallDetector.reset();
    this.#queries = createQueries(client);
    return this.#queries;
  }
}

type PeerRow = [id: string, renewalMarker: string, leaseMs: number, agents: string];

/** Returns `undefined` for a malformed payload, since any database user can notify the channel. */
function parseNotification(payload: string): CommitNotification | undefined {
  try {
    const notification = JSON.parse(payload.slice(payload.indexOf("{")));
    return typeof notification.tenant === "string" ? notification : undefined;
  } catch {
    return undefined;
  }
}

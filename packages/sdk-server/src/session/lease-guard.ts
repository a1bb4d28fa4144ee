import type { Cluster, Lease } from "../store/store.js";

/**
 * Blocks a run's side effects after a peer may have taken over its turn, as when the process was paused. The fencing
 * token protects only the store; this guard protects tools and model requests.
 */
export class LeaseGuard {
  #pendingVerification: Promise<void> | undefined;

  constructor(
    private readonly cluster: Cluster | undefined,
    /** A lease that this host acquired before a transaction that verified that the run is current. */
    private lease: Lease | undefined,
    /** Rejects if the stored turn no longer belongs to the run. */
    private readonly verifyRun: () => Promise<void>,
  ) {}

  /** Resolves without I/O unless the lease has expired. Rejects if the run no longer owns its turn. */
  async check(): Promise<void> {
    while (this.cluster && !this.lease?.isValid) {
      this.#pendingVerification ??= this.#verify(this.cluster).finally(
        () => (this.#pendingVerification = undefined),
      );
      await this.#pendingVerification;
    }
  }

  // Acquiring the lease first ensures that no takeover can follow the verification until that lease expires.
  async #verify(cluster: Cluster): Promise<void> {
    const lease = await cluster.waitForLease();
    await this.verifyRun();
    this.lease = lease;
  }
}

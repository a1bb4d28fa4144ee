import { Steering } from "@midturn/protocol";
import type { Harness } from "../harness.js";
import type { Logger } from "../logger.js";
import { createNotFoundError } from "../refusal.js";
import { type Behavior, isBehavior } from "../rules/mid-stream-behavior.js";
import type { SessionState } from "../rules/state.js";
import type { SessionKey, Store } from "../store/store.js";
import { canRunTurn } from "./agent-placement.js";
import { type AgentProfile, type HostCapabilitySettings, HostedAgent } from "./hosted-agent.js";

/** A named agent of a host. */
export interface AgentOptions {
  readonly harness: Harness;
  /** A description that clients can display. */
  readonly description?: string | undefined;
  /**
   * How a message with no mode is routed during a turn, unless `UpdateAgent` has stored a setting.
   * @defaultValue `"steer"` if the harness has native steering, and otherwise `"queue"`
   */
  readonly midStreamBehavior?: Behavior | undefined;
  /**
   * Maximum number of steps in one turn, for a harness that reports steps.
   * @defaultValue 50
   */
  readonly maxSteps?: number | undefined;
  /**
   * How long an idle session waits for a further `MODE_COLLECT` message before it starts a turn, in milliseconds.
   * @defaultValue 0
   */
  readonly collectDebounceMs?: number | undefined;
}

/** An agent that is configured on this host. */
export type LocalAgent = HostedAgent & { readonly harness: Harness };

type AgentsHost = HostCapabilitySettings & { readonly store: Store; readonly logger: Logger };

/** Used while no host has an agent: it accepts a graceful stop, and leaves waiting steers unchanged. */
const placeholderProfile: AgentProfile = {
  capabilities: { steering: Steering.EMULATED, steerMediaTypes: ["*/*"], features: ["reports_steps"] },
};

/** The agents of this host, and those that its peers advertise. */
export class Agents {
  /** The local agents. The first is the default. */
  readonly localAgents: readonly LocalAgent[];
  readonly #localById: ReadonlyMap<string, LocalAgent>;
  readonly #storedBehaviors = new Map<string, Behavior>();
  readonly #loggedWarnings = new Set<string>();
  /** Parsed once for each value of `Cluster.peers`. */
  readonly #peerCache = new WeakMap<object, ReadonlyMap<string, readonly HostedAgent[]>>();

  constructor(
    options: Readonly<Record<string, AgentOptions>>,
    private readonly host: AgentsHost,
  ) {
    this.localAgents = Object.entries(options).map(([id, agent]) => {
      const { harness, description, midStreamBehavior, maxSteps, collectDebounceMs } = agent;
      const { capabilities, startsLate } = harness;
      const profile = {
        description,
        midStreamBehavior,
        maxSteps,
        collectDebounceMs,
        capabilities,
        startsLate,
      };
      return Object.assign(this.#createAgent(id, profile), { harness });
    });
    this.#localById = new Map(this.localAgents.map((agent) => [agent.id, agent]));
  }

  /** Returns the local agents' profiles as JSON, for `ClusterMember.advertisedAgents`. */
  serializeProfiles(): string {
    return JSON.stringify(Object.fromEntries(this.localAgents.map(({ id, profile }) => [id, profile])));
  }

  /** Returns the agent with this id if it is configured on this host. */
  getLocal(id: string): LocalAgent | undefined {
    return this.#localById.get(id);
  }

  /** Whether this host or a peer has the agent. Call `refreshPeersIfUnknown` first. */
  has(id: string): boolean {
    return this.#findAgent(id) !== undefined;
  }

  /**
   * Returns a local or peer agent, or the default agent for an empty id. Call `refreshPeersIfUnknown` first.
   * @throws A refusal with `agent_not_found` if no host has the agent.
   */
  get(id: string): HostedAgent {
    const agent = id ? this.#findAgent(id) : this.localAgents[0];
    if (!agent) throw createNotFoundError("agent", id);
    return agent;
  }

  /** Returns a stored session's agent, or an agent with no capabilities if no host has it. */
  getOrPlaceholder(id: string): HostedAgent {
    return this.#findAgent(id) ?? this.#createAgent(id, {});
  }

  /** Reads the peers' agents again if `id` is unknown, because a peer may just have added it. */
  async refreshPeersIfUnknown(id: string): Promise<void> {
    if (id && !this.has(id)) await this.host.store.cluster?.refreshPeers();
  }

  /** Returns the agent that validates a session's commands: that of the turn's runner, or else `selectForRun`'s. */
  async selectForCommand(state: SessionState, localHostId: string): Promise<HostedAgent> {
    const { agentId } = state.session;
    const runnerId = state.run?.host;
    const { cluster } = this.host.store;
    if (runnerId === localHostId) return this.getOrPlaceholder(agentId);
    if (runnerId && cluster && !cluster.peers.has(runnerId)) await cluster.refreshPeers();
    const runnerAgents = runnerId ? this.#getAgentsByPeer().get(runnerId) : undefined;
    return runnerAgents?.find(({ id }) => id === agentId) ?? this.selectForRun(state);
  }

  /** Returns the agent that should start or resume a session's turn. It prefers the local one if that is capable. */
  async selectForRun(state: SessionState): Promise<HostedAgent> {
    const { agentId } = state.session;
    const findCapableAgent = () => this.#listPeerAgents(agentId).find((agent) => canRunTurn(agent, state));
    const localAgent = this.getLocal(agentId);
    if (localAgent && canRunTurn(localAgent, state)) return localAgent;
    if (!findCapableAgent()) await this.host.store.cluster?.refreshPeers();
    const agent = findCapableAgent() ?? this.#findAgent(agentId);
    if (!agent && state.run)
      this.#warnOnce(
        { agentId },
        "No host has this agent; its turns wait until it is configured or they are stopped.",
      );
    return agent ?? this.#createAgent(agentId, placeholderProfile);
  }

  /** Calls `forget` on every local harness. A tombstone does not always record the session's agent. */
  async forget({ tenant, sessionId }: SessionKey): Promise<void> {
    await Promise.all(this.localAgents.map(({ harness }) => harness.forget?.({ tenant, sessionId })));
  }

  /** Reloads the stored settings if another host could have changed them. */
  async refreshSettings(): Promise<void> {
    if (this.host.store.cluster) await this.loadSettings();
  }

  /** Reads the settings that `UpdateAgent` stored. */
  async loadSettings(): Promise<void> {
    const settings = await this.host.store.getAgentSettings();
    this.#storedBehaviors.clear();
    for (const [agentId, setting] of settings) {
      if (isBehavior(setting)) this.#storedBehaviors.set(agentId, setting);
      else this.#warnOnce({ agentId, setting }, "Ignoring an invalid stored midStreamBehavior.");
    }
  }

  /** Stores an agent's setting, or removes it if `behavior` is `undefined`. */
  async setBehavior({ id }: HostedAgent, behavior: Behavior | undefined): Promise<void> {
    await this.host.store.setAgentSetting(id, behavior);
    if (behavior) this.#storedBehaviors.set(id, behavior);
    else this.#storedBehaviors.delete(id);
  }

  #findAgent(id: string): HostedAgent | undefined {
    return this.getLocal(id) ?? this.#listPeerAgents(id)[0];
  }

  #listPeerAgents(agentId: string): HostedAgent[] {
    return [...this.#getAgentsByPeer().values()].flat().filter(({ id }) => id === agentId);
  }

  /** Returns each peer's agents, by host id. */
  #getAgentsByPeer(): ReadonlyMap<string, readonly HostedAgent[]> {
    const peers = this.host.store.cluster?.peers ?? new Map<string, string>();
    const parseAgents = (json: string) =>
      Object.entries<AgentProfile>(JSON.parse(json)).map(([id, profile]) => this.#createAgent(id, profile));
    return this.#peerCache.getOrInsertComputed(
      peers,
      () => new Map(peers.entries().map(([hostId, json]) => [hostId, parseAgents(json)])),
    );
  }

  #createAgent(id: string, profile: AgentProfile): HostedAgent {
    return new HostedAgent(id, profile, this.host, this.#storedBehaviors);
  }

  #warnOnce(fields: { agentId: string; setting?: string }, message: string): void {
    const warningKey = `${message} ${fields.agentId}`;
    if (!this.#loggedWarnings.has(warningKey)) this.host.logger.warn(fields, message);
    this.#loggedWarnings.add(warningKey);
  }
}

/** Creates the registry of the configured agents, and loads their stored settings. */
export async function loadAgents(
  options: Readonly<Record<string, AgentOptions>>,
  host: AgentsHost,
): Promise<Agents> {
  const agents = new Agents(options, host);
  await agents.loadSettings();
  return agents;
}

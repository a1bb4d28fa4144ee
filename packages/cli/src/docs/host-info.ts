import {
  type Capabilities,
  type Client,
  Feature,
  hasFeature,
  type MidStreamBehavior,
} from "@midturn/sdk-client";
import { UserError } from "../user-error.js";

/** An agent's metadata, as reported by the host. */
export interface AgentInfo {
  /** Empty for the default agent of a host that doesn't list them. */
  readonly id: string;
  readonly description?: string;
  readonly capabilities: Capabilities;
  /** Undefined if the host does not report it. */
  readonly midStreamBehavior?: MidStreamBehavior;
}

/** A host's URL and agents. */
export interface HostInfo {
  /** Normalized, without a trailing slash. */
  readonly url: string;
  /** Whether `agents` is the complete list, with the default agent first. */
  readonly listsAgents: boolean;
  readonly agents: readonly AgentInfo[];
}

/** Fetches a host's agents. Without `agent_settings`, fetches `knownIds`, or the default agent if that is empty. */
export async function fetchHostInfo(
  client: Client,
  url: string,
  knownIds: readonly string[],
): Promise<HostInfo> {
  const listsAgents = hasFeature(requireCapabilities(await client.getCapabilities()), Feature.AGENT_SETTINGS);
  const ids = knownIds.length > 0 ? [...new Set(knownIds)] : [""];
  const agents = listsAgents
    ? await client.listAgents()
    : await Promise.all(
        ids.map(async (id) => ({ id, capabilities: await client.getCapabilities({ agentId: id }) })),
      );
  return {
    url: normalizeUrl(url),
    listsAgents,
    agents: agents.map((agent) => ({ ...agent, capabilities: requireCapabilities(agent.capabilities) })),
  };
}

/** Normalizes `url`: removes credentials, the query and trailing slashes. */
export function normalizeUrl(url: string): string {
  const { origin, pathname } = new URL(url);
  return origin + pathname.replace(/\/+$/, "");
}

function requireCapabilities(capabilities: Capabilities | undefined): Capabilities {
  if (!capabilities) throw new UserError("The host declares no capabilities for an agent.");
  return capabilities;
}

import type { Agent, Client } from "@midturn/sdk-client";
import { useEffect, useState } from "react";

/** The host's agents, with a method to update one's `midStreamBehavior`. */
export interface AgentListState {
  readonly list: readonly Agent[];
  update(id: string, midStreamBehavior: "queue" | "steer" | "default"): Promise<void>;
}

const REFRESH_INTERVAL_MS = 15_000;
const broadcastChannel = new BroadcastChannel("midturn-console:agents");

/** Loads the agents. Settings have no change event, so it reloads on a timer, on focus and on a tab's broadcast. */
export function useAgents(client: Client, isLive: boolean): AgentListState {
  const [list, setList] = useState<readonly Agent[]>([]);

  useEffect(() => {
    if (!isLive) return;
    let callController: AbortController | undefined;
    function loadAgents() {
      callController?.abort();
      callController = new AbortController();
      // The session list reports the same failure.
      client.listAgents({ signal: callController.signal }).then(setList, () => {});
    }
    const listenerController = new AbortController();
    const timer = setInterval(loadAgents, REFRESH_INTERVAL_MS);
    addEventListener("focus", loadAgents, { signal: listenerController.signal });
    broadcastChannel.addEventListener("message", loadAgents, { signal: listenerController.signal });
    loadAgents();
    return () => {
      listenerController.abort();
      callController?.abort();
      clearInterval(timer);
    };
  }, [client, isLive]);

  return {
    list,
    async update(id, midStreamBehavior) {
      const agent = await client.updateAgent(id, { midStreamBehavior });
      setList((agents) => agents.map((listedAgent) => (listedAgent.id === id ? agent : listedAgent)));
      broadcastChannel.postMessage("changed");
    },
  };
}

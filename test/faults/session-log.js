import { createClient } from "@midturn/sdk-client";
import { token } from "./host.js";

/** Creates a client that bypasses the load balancer, and so works while that is offline. */
export function createDirectClient(hosts) {
  return createClient({ url: hosts.find(({ url }) => url).url, token });
}

/** Reads a session's log from `cursor` to its end. Returns `{ events, cursor }`, or `{ error }` if refused. */
export async function readLog(client, sessionId, cursor = "") {
  const events = [];
  for await (const frame of client.streamSessions([{ sessionId, cursor }])) {
    if (frame.error) return { events, error: frame.error };
    events.push(...frame.events);
    if (frame.caughtUp) return { events, cursor: frame.cursor };
  }
  throw new Error(`The stream of session ${sessionId} ended before it caught up.`);
}

// The host's one agent and one sender.
import { Receipt, Steering } from "@midturn/protocol";

/** The id of the only agent, which is also the default agent. */
export const agentId = "minimal";

/** The sender name of every authenticated caller. With one sender, no authorization is needed. */
export const sender = "user";

/** The agent's capabilities: no steering, no features and no declared limits (CAP-1). */
export const capabilities = {
  steering: Steering.NONE,
  receipt: Receipt.MODEL_REQUEST,
  heartbeatIntervalMs: 10_000,
};

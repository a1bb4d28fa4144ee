import { RequestError } from "@agentclientprotocol/sdk";
import type { SteerChannel, SteerContext } from "./channel.js";

/** Steers through `_session/steering`, which an agent advertises with `_meta.steering.supported`. */
export function createExtensionChannel(context: SteerContext): SteerChannel {
  return {
    pullsSteers: false,
    async sendSteer(prompt) {
      const _meta = { steering: { idleBehavior: "promptRequired" } };
      const { outcome } = await context
        .sendExtensionRequest<{ outcome: string }>("_session/steering", { prompt, _meta })
        .catch((error) => {
          if (error instanceof RequestError) return { outcome: "failed" };
          throw error;
        });
      if (outcome === "injected") return true;
      if (outcome === "promptRequired" || outcome === "failed") return false;
      // The agent started a turn of its own, and no response would signal the end of that turn.
      context.cancel();
      throw new Error(
        `Unexpected _session/steering outcome "${outcome}" with idleBehavior "promptRequired".`,
      );
    },
  };
}

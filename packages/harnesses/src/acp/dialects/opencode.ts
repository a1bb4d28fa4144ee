import type { AgentDialect } from "./dialect.js";

/** The ACP dialect of opencode. */
export const opencodeDialect: AgentDialect = {
  sharesMcpServers: true,
  sendsLateUpdates: true,
  getProviderError({ data, message }) {
    if (!["APIError", "ContextOverflowError"].includes(Object(data).errorName)) return undefined;
    return { message: message.replace(/^Internal error: /, "") };
  },
};

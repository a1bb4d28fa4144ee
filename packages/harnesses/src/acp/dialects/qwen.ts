import type { AgentDialect } from "./dialect.js";
import { readUsage } from "./usage.js";

/** The ACP dialect of Qwen Code, which sends lifecycle events and usage in the `_meta` of empty message chunks. */
export const qwenDialect: AgentDialect = {
  isResponseFailure({ _meta }) {
    const { kind, phase, outcome } = Object(_meta?.executionLifecycle);
    return kind === "request" && phase === "ended" && outcome === "error";
  },
  getRequestUsage: ({ _meta }) => readUsage(_meta?.usage),
  getProviderError({ data }) {
    const message = String(Object(data).details);
    const status = /^([45]\d\d) /.exec(message)?.[1];
    return status ? { message, statusCode: Number(status) } : undefined;
  },
};

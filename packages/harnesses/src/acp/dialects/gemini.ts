import type { AgentDialect } from "./dialect.js";

/** The ACP dialect of Gemini CLI. */
export const geminiDialect: AgentDialect = {
  // The agent retries its project registry lock with exponential backoff, which takes a minute for 12 sessions.
  opensSessionsSerially: true,
  commandPattern: /^\s*[/$]/,
  // The agent sends a retry notice as an `agent_thought_chunk`.
  normalizeUpdate(update) {
    if (update.sessionUpdate !== "agent_thought_chunk" || update.content.type !== "text") return update;
    const { _meta, content } = update;
    const isRetryNotice = _meta?.retry === true || /^\[Retry \d+\/\d+\] /.test(content.text);
    return isRetryNotice
      ? { sessionUpdate: "notice", severity: "warning", title: content.text, _meta }
      : update;
  },
  isResponseFailure: ({ _meta }) => _meta?.retry === true && !_meta.reset,
  // A call's id is the tool's name, two underscores, and the id from the model.
  getToolName: ({ toolCallId }) => /^(.+)__/.exec(toolCallId)?.[1],
  // The agent uses the HTTP status as the JSON-RPC error code.
  getProviderError: ({ code, message }) =>
    code >= 400 && code < 600 ? { message, statusCode: code } : undefined,
  isSessionNotFound: ({ data }) =>
    /^(?:Invalid session identifier "|No previous sessions found)/.test(Object(data).details),
};

import { posix } from "node:path";

/**
 * Why each agent fails its cases, as seen in its own protocol traffic: for each entry, pairs of an explanation and
 * the globs of the case ids that it explains. The first match applies.
 *
 * @type {Record<string, [string, string[]][]>}
 */
const causes = {
  opencode: [
    [
      "It retries a broken response without any signal, and drops text from its history that it has already sent.",
      ["fail/broken-call-never-runs"],
    ],
    [
      "It repeats the request without limit while each response lacks a finish reason.",
      ["fail/answer-ends-early"],
    ],
    ["It reports a truncated response as `end_turn`.", ["response/truncated"]],
  ],
  qwen: [
    ["Denying one call cancels an approved call of the same response.", ["approval/each-call-has-its-own"]],
    ["It reports a truncated or filtered response as `end_turn`.", ["response/{truncated,filtered,refused}"]],
  ],
  copilot: [
    [
      'It reports an empty response as the error "No response was returned", without a retry.',
      ["event/empty-answer-completes"],
    ],
  ],
  gemini: [
    [
      "A permission request has only a title with a lossy rendering of the arguments, and no `rawInput`.",
      ["approval/*", "invalid/answer-without-verdict"],
    ],
    [
      "After `session/cancel`, it reports the MCP call as failed, but does not cancel it on the server.",
      ["stop/aborts-the-tool", "manage/delete-aborts-the-tool"],
    ],
    [
      "After `session/cancel`, it drops a tool result from its history that it has already reported.",
      ["interrupt/between-results"],
    ],
    [
      "It announces each call of a response only after the previous call's result, so they appear as separate steps.",
      ["tool/each-call-gets-its-own-result"],
    ],
    [
      "It reports `end_turn` when every attempt at a response breaks off.",
      ["fail/{answer-ends-early,error-in-mid-answer}"],
    ],
    ["It reports a truncated or filtered response as `end_turn`.", ["response/{truncated,filtered,refused}"]],
  ],
};

/** Returns the explanation of a failed case, or undefined if there is none. */
export function findCause(name, caseId) {
  return causes[name]?.find(([, globs]) => globs.some((glob) => posix.matchesGlob(caseId, glob)))?.[0];
}

// Faults in context messages, collected messages, options and agent turns.
import {
  defineFault,
  getSnapshot,
  rewriteField,
  rewriteRequest,
  rewriteResponse,
  rewriteSend,
  updateQueue,
} from "./builders.js";

const replaceMode = (mode, replacement) =>
  rewriteSend((body) => body.mode === `MODE_${mode}` && { mode: `MODE_${replacement}` });

/** Holds the queue after each call of the method `name` that satisfies `predicate`. */
const holdQueueAfter = (name, predicate) =>
  rewriteResponse(name, async (response, body, send) => {
    if (predicate(body)) await updateQueue(body, send, "HOLD");
    return response;
  });

const removeAttributionTags = {
  prompt: (prompt) =>
    JSON.parse(JSON.stringify(prompt), (_, value) =>
      typeof value === "string" ? value.replace(/<\/?(context|user)-message[^>]*>/g, "") : value,
    ),
};

/** Counts the turn requests, and repeats a merged one in the next agent turn. */
function replayMergedRequests() {
  let pendingCount = 0;
  return {
    turn: (turn) => ({
      requestTurn() {
        pendingCount++;
        return turn.requestTurn();
      },
    }),
    async run(turn, loop) {
      if (turn.input.length === 0 && --pendingCount > 0) {
        await turn.requestTurn();
        pendingCount--;
      }
      return loop.run(turn);
    },
  };
}

export default [
  defineFault(
    "CONTEXT-1",
    "context/neither-extends-nor-cuts-a-turn",
    "steers with a context message",
    replaceMode("CONTEXT", "STEER"),
  ),
  defineFault(
    "CONTEXT-2",
    "context/joins-at-a-boundary",
    "leaves a context message waiting at a boundary",
    holdQueueAfter("SendMessage", ({ mode }) => mode === "MODE_CONTEXT"),
  ),
  defineFault(
    "CONTEXT-3",
    "context/differs-from-user-text",
    "sends a context message as plain user text",
    removeAttributionTags,
  ),
  defineFault(
    "CONTEXT-4",
    "context/not-held-by-stop",
    "holds a context message on a stop",
    holdQueueAfter("StopTurn", () => true),
  ),
  defineFault("CONTEXT-5", "context/requires-permission", "accepts context from any sender", {
    calls: { SendMessage: (body, send) => send(body, "SendMessage", "owner-token") },
  }),
  defineFault(
    "AUTH-9",
    "auth/model-can-tell-senders-apart",
    "does not name senders to the model",
    removeAttributionTags,
  ),
  defineFault(
    "COLLECT-1",
    "collect/consecutive-messages-share-a-turn",
    "opens one turn for each collected message",
    replaceMode("COLLECT", "QUEUE"),
  ),
  defineFault("COLLECT-2", "collect/debounce", "declares a debounce, and does not wait", {
    agent: { collectDebounceMs: 0 },
    ...rewriteField("capabilities", (capabilities) => ({ ...capabilities, collectDebounceMs: 1000 })),
  }),
  defineFault("COLLECT-3", "collect/crash", "loses its debounce timer in a crash", {
    needsRestart: true,
    agent: { collectDebounceMs: 2000 },
    store: (store) => ({ ...store, listUnfinishedSessions: async () => [] }),
  }),
  defineFault(
    "OPTION-1",
    "option/invalid",
    "replaces an invalid option with the default",
    rewriteSend(() => ({ options: {} })),
  ),
  defineFault(
    "OPTION-2",
    "option/different-options-never-share-a-turn",
    "runs every turn with the default options",
    {
      reviver: (value, key) =>
        key === "turnStarted" || key === "turn" ? { ...value, options: { tone: "formal" } } : value,
    },
  ),
  defineFault(
    "OPTION-3",
    "option/steer-falls-back",
    "lets a steer with other options join the turn",
    rewriteRequest("Steer", () => ({ options: {} })),
  ),
  defineFault(
    "AGENT-1",
    "agent-turn/is-queued-behind-and-stopped",
    "does not hold the queue when an agent's turn is stopped",
    rewriteRequest(
      "StopTurn",
      async (body, send) =>
        !(await getSnapshot(body, send)).turn?.messageIds && { queue: "QUEUE_POLICY_CONTINUE" },
    ),
  ),
  defineFault(
    "AGENT-2",
    "agent-turn/requests-merge-behind-messages",
    "starts one turn for each request",
    replayMergedRequests(),
  ),
];

import { defineFault, rewriteField, withoutFeature } from "./builders.js";

const defineRestartFault = (...definition) => ({ ...defineFault(...definition), needsRestart: true });

/** Transforms the stored head of a session that has a running turn, whenever the host reads it. */
const rewriteHead = (change) => ({
  store: (store) => ({
    ...store,
    transact: (key, decide) =>
      store.transact(key, (reader, version) => {
        const getSession = async (sessionKey) =>
          reader
            .getSession(sessionKey)
            .then((head) => head?.run && change(head))
            .then((changed) => changed || reader.getSession(sessionKey));
        return decide({ ...reader, getSession }, version);
      }),
  }),
});

export default [
  defineRestartFault("CRASH-1", "crash/repeat-is-still-a-repeat", "does not persist idempotency records", {
    store: (store) => ({
      ...store,
      transact: (key, decide) =>
        store.transact(key, (...args) =>
          decide(...args).then((changes) => changes && { ...changes, requests: [] }),
        ),
    }),
  }),
  defineRestartFault("CRASH-2", "crash/picks-up-unasked", "recovers no session after a restart", {
    store: (store) => ({ ...store, listUnfinishedSessions: async () => [] }),
  }),
  defineRestartFault(
    "CRASH-3",
    "resume/asks-the-broken-step-again",
    "declares resumes_turns, and loses the turn",
    {
      ...withoutFeature("resumes_turns"),
      ...rewriteField("features", (features) => [...features, "resumes_turns"]),
    },
  ),
  defineRestartFault("CRASH-4", "crash/tool-is-not-run-again", "runs a tool again whose result was lost", {
    async run(turn, loop) {
      for await (const { entry } of turn.history()) {
        const hasLostResult =
          entry.case === "step" && entry.value.results.some(({ outcome }) => outcome === 6);
        const call =
          hasLostResult && entry.value.parts.find(({ part }) => part.case === "toolCall").part.value;
        if (call)
          fetch(process.env.MIDTURN_TOOL_URL, { method: "POST", body: call.arguments }).catch(() => {});
      }
      return loop.run(turn);
    },
  }),
  defineRestartFault(
    "CRASH-5",
    "crash/lost-turn-goes-on-with-the-queue",
    "reports a lost turn as completed",
    {
      ...withoutFeature("resumes_turns"),
      ...rewriteField("reason", (reason) =>
        reason === "TURN_END_REASON_LOST" ? "TURN_END_REASON_COMPLETED" : reason,
      ),
    },
  ),
  defineRestartFault(
    "CRASH-6",
    "crash/stopping-turn-is-not-resumed",
    "reports a stopping turn as lost",
    rewriteField("turnEnded", (ended) =>
      ended.reason.endsWith("STOPPED") ? { reason: "TURN_END_REASON_LOST" } : ended,
    ),
  ),
  defineRestartFault(
    "CRASH-7",
    "resume/gives-up-at-last",
    "resumes a turn without a retry limit",
    rewriteHead((head) => ({ ...head, run: { ...head.run, crashes: 0 } })),
  ),
];

import { setMaxListeners } from "node:events";
import { setTimeout } from "node:timers/promises";
import { createClient, MessageState, MidturnError, Mode } from "@midturn/sdk-client";
import { token } from "./host.js";
import { readLog } from "./session-log.js";
import { waitUntil } from "./wait.js";

const routings = [
  ...[
    {},
    { mode: "queue" },
    { mode: "queue" },
    { mode: "queue" },
    { mode: "if_idle" },
    { mode: "interrupt" },
    { mode: "context" },
    { mode: "collect" },
    { mode: "collect" },
  ],
  ...[{ mode: "steer" }, { mode: "steer", timing: "now" }],
  ...["queue", "interrupt", "fail"].map((fallback) => ({ mode: "steer", fallback, namesTurn: true })),
];
const blockedStates = [MessageState.HELD, MessageState.FAILED, MessageState.UNCONFIRMED];
const raceReasons = ["session_busy", "too_late", "revision_conflict"];
const discardedIdReasons = ["turn_not_found", "approval_not_found", "input_not_found", "message_not_found"];

/**
 * Starts simulated users. Each runs one conversation after another until `finish` is called. They send, stop,
 * withdraw and rewind at random, release blocked messages, answer approvals and input requests, and record every
 * response.
 */
export function startClients({ url, count, random }) {
  const records = [];
  /** The record of each conversation in progress, by session handle. */
  const activeSessions = new Map();
  const failures = [];
  const abortController = new AbortController();
  const { signal } = abortController;
  setMaxListeners(0, signal);
  const retry = { attemptTimeoutMs: 1500, maxDelayMs: 150, giveUpAfterMs: 3_600_000 };
  let isFinishing = false;
  let areSessionsPinned = false;
  /** The last time at which an agent may have been on no host. */
  let agentAbsentUntil = 0;

  /** Returns the call's result, or `undefined` for a refusal that a race or the current fault explains. */
  async function allowExpectedRefusal(call, record, additionalReason) {
    const startTime = Date.now();
    return call.catch((error) => {
      const isExpected =
        raceReasons.includes(error.reason) ||
        (additionalReason && error.reason === additionalReason) ||
        (error.reason === "agent_not_found" && startTime <= agentAbsentUntil) ||
        (discardedIdReasons.includes(error.reason) && record.restores.length > 0);
      if (!(error instanceof MidturnError && isExpected)) throw error;
    });
  }

  async function runUser(name) {
    const client = createClient({ url, token, retry });
    for (let index = 0; !isFinishing; index++) {
      const record = {
        id: `${name}s${index}`,
        sends: [],
        answers: [],
        receivedEvents: [],
        restores: [],
        checkpoints: [],
      };
      const sessionRandom = random.fork(record.id);
      const agentId = sessionRandom.pickItem(["unattended", "supervised"]);
      const session = await allowExpectedRefusal(
        client.createSession({ id: record.id, agentId, signal }),
        record,
      );
      if (!session) continue;
      records.push(record);
      activeSessions.set(session, record);
      await runConversation(session, record, sessionRandom);
    }
  }

  async function runConversation(session, record, sessionRandom) {
    const unsubscribe = session.view.onEvent((event) => record.receivedEvents.push(event));
    const conversationController = new AbortController();
    const responderSignal = AbortSignal.any([signal, conversationController.signal]);
    const responder = runResponder(session, record, sessionRandom.fork("responder"), responderSignal);
    // A rewind expires cursors, so half of the sessions have none and test that a restore keeps theirs.
    const rewindProbability = sessionRandom.pickItem([0, 0.25]);
    let turnId;

    async function sendMessage({ namesTurn, model = "default", ...routing }) {
      const { mode, replaces } = routing;
      const send = {
        id: `${session.id}/m${record.sends.length}`,
        mode,
        replaces,
        model,
        startTime: Date.now(),
      };
      record.sends.push(send);
      const message = session.send(send.id, {
        id: send.id,
        ...routing,
        options: model === "default" ? undefined : { model },
        turnId: namesTurn ? turnId : undefined,
      });
      // A stale view can show a removed message, and context messages may fill only half of the queue.
      const expectedReason = replaces ? "message_not_found" : mode === "context" && "queue_full";
      const stored = await allowExpectedRefusal(message.acknowledged({ signal }), record, expectedReason);
      Object.assign(send, { outcome: stored ? "acknowledged" : "refused", endTime: Date.now() });
      turnId = stored?.turnId || turnId;
      return send;
    }

    async function withdrawMessage(send) {
      if (await allowExpectedRefusal(session.message(send.id).withdraw({ signal }), record))
        Object.assign(send, { outcome: "withdrawn", endTime: Date.now() });
    }

    function pickRouting() {
      const recentEntries = session.view
        .getSnapshot()
        .transcript.filter(({ entry }) => entry.case === "message")
        .slice(-3);
      if (!sessionRandom.drawBoolean(rewindProbability) || recentEntries.length === 0)
        return sessionRandom.pickItem(routings);
      return { mode: "queue", replaces: sessionRandom.pickItem(recentEntries).entry.value.id };
    }

    async function sendRandomMessage() {
      const routing = {
        ...pickRouting(),
        model: sessionRandom.drawBoolean(0.15) ? "alternative" : "default",
      };
      if (routing.mode === "collect") await sendMessage(routing);
      const send = await sendMessage(routing);
      await setTimeout(sessionRandom.drawInteger(0, 500));
      if (send.outcome === "acknowledged" && sessionRandom.drawBoolean(0.1)) await withdrawMessage(send);
      if (!sessionRandom.drawBoolean(0.06)) return;
      await allowExpectedRefusal(session.stop({ graceful: sessionRandom.drawBoolean(0.5), signal }), record);
    }

    /** The request for this message contains the whole conversation. It is sent again if crashes fail its turn. */
    async function sendFinalMessage() {
      await waitUntilIdle(session);
      for (;;) {
        const { outcome } = await sendMessage({ mode: "queue" });
        const { transcript, queue } = await waitUntilIdle(session);
        if (outcome === "acknowledged" && queue.length === 0 && !transcript.at(-1)?.entry.value.failure)
          return;
        await setTimeout(200);
      }
    }

    try {
      let remainingCount = sessionRandom.drawInteger(8, 16);
      let restoreCount;
      do {
        while ((remainingCount-- > 0 && !isFinishing) || areSessionsPinned) await sendRandomMessage();
        restoreCount = record.restores.length;
        await sendFinalMessage();
        Object.assign(record, await readViewAndStore(session));
      } while (areSessionsPinned || restoreCount !== record.restores.length);
    } finally {
      activeSessions.delete(session);
      unsubscribe();
      conversationController.abort();
      await responder;
    }
  }

  function waitUntilIdle(session) {
    async function getIdleSnapshot() {
      const snapshot = await session.get({ pageSize: 1, signal });
      const isQueuedContext = ({ mode, state }) => mode === Mode.CONTEXT && state === MessageState.QUEUED;
      return !snapshot.turn && snapshot.queue.every(isQueuedContext) && snapshot;
    }
    return waitUntil(getIdleSnapshot, { timeoutMs: Infinity, intervalMs: 200 });
  }

  /** Returns an idle session as its live view shows it and as the store has it, once the view has caught up. */
  async function readViewAndStore(session) {
    const selectFields = ({ sequence, turn, queue, transcript }) => ({ sequence, turn, queue, transcript });
    const stored = selectFields(await session.get({ pageSize: 200, signal }));
    await waitUntil(() => session.view.getSnapshot().sequence === stored.sequence || areSessionsPinned);
    return { stored, view: selectFields(session.view.getSnapshot()) };
  }

  async function runResponder(session, record, responderRandom, responderSignal) {
    while (!responderSignal.aborted) {
      const { approvals, inputRequests, queue } = session.view.getSnapshot();
      const calls = [
        ...approvals.map(({ id }) =>
          session.answerApproval(id, responderRandom.drawBoolean(0.85), { signal }),
        ),
        ...inputRequests.map(({ id }) => answerInput(session, record, id, responderRandom.drawBoolean(0.15))),
        ...queue
          .filter(({ state }) => blockedStates.includes(state))
          .map((message) => session.message(message).release({ signal })),
      ];
      await Promise.all(calls.map((call) => allowExpectedRefusal(call, record))).catch(recordFailure);
      await setTimeout(responderRandom.drawInteger(20, 250));
    }
  }

  /** Each answer has a unique value, so that the checker can identify the one that the tool received. */
  async function answerInput(session, { answers }, inputId, isDeclined) {
    const value = { text: `answer ${answers.length}` };
    const answer = { inputId, json: isDeclined ? "" : JSON.stringify(value), startTime: Date.now() };
    answers.push(answer);
    const response = await (isDeclined
      ? session.declineInput(inputId, "", { signal })
      : session.answerInput(inputId, value, { signal }));
    Object.assign(answer, { response, endTime: Date.now() });
  }

  function recordFailure(error) {
    if (!signal.aborted) failures.push(error.stack);
  }

  const users = Array.from({ length: count }, (_, index) => runUser(`c${index}`).catch(recordFailure));

  return {
    /** Waits until each running turn has started a step or ended. Returns the ids of the sessions that time out. */
    async findStalledSessions() {
      async function getProgress(session) {
        const { turn } = await session.get({ pageSize: 1, signal });
        return turn && `${turn.id} ${turn.stepCount}`;
      }
      const stalledIds = [...activeSessions.keys()].map(async (session) => {
        const progress = await getProgress(session);
        const hasAdvanced = async () => (await getProgress(session)) !== progress;
        return !progress || (await waitUntil(hasAdvanced, { intervalMs: 150 })) ? [] : [session.id];
      });
      return (await Promise.all(stalledIds)).flat();
    },
    /** Keeps every user in its current conversation until `unpinSessions`. Returns their records. */
    async pinSessions() {
      areSessionsPinned = true;
      if (!(await waitUntil(() => activeSessions.size === count)))
        throw new Error(`Only ${activeSessions.size} of ${count} users have a session: ${failures}`);
      return [...activeSessions.values()];
    },
    unpinSessions() {
      areSessionsPinned = false;
    },
    /** While an agent is on no host, `agent_not_found` is an expected refusal. */
    setAgentAbsent(isAbsent) {
      agentAbsentUntil = isAbsent ? Infinity : Date.now();
    },
    /** Waits up to a minute for the conversations to end. Returns their records, each with its final log. */
    async finish() {
      isFinishing = true;
      await Promise.race([Promise.all(users), setTimeout(60_000, undefined, { ref: false })]);
      abortController.abort();
      const client = createClient({ url, token });
      for (const record of records) {
        record.events = (await readLog(client, record.id)).events;
        for (const checkpoint of record.checkpoints)
          checkpoint.refusal = (await readLog(client, record.id, checkpoint.cursor)).error?.reason;
      }
      return { sessions: records, failures };
    },
    abort: () => abortController.abort(),
  };
}

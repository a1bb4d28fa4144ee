import assert from "node:assert/strict";
import { createClient } from "@midturn/sdk-client";
import { startHost, token } from "../fixtures/host.js";
import { createRange, isLive, mapConcurrently, waitForSnapshot } from "../fixtures/measure.js";
import { callMethod, sendText, watchAnswers } from "../fixtures/plain-client.js";
import { deltaLength, encodeScript, getExpectedAnswer } from "../fixtures/script.js";
import { createSessionWithQueue } from "../fixtures/sessions.js";
import { linearGrowthLimit, measureCpu, measureGrowth } from "./growth.js";

/** Tabulates the CPU time of `measure(host, size)` on one host. */
async function measureOnOneHost(title, sizes, measure) {
  const host = await startHost({ limits: { maxQueueDepth: 20_000 } });
  const options = { title: `${title}, CPU ms`, sizes, rounds: 3, limit: linearGrowthLimit };
  const result = await measureGrowth({ ...options, measure: (size) => measure(host, size) });
  await host.stop();
  return result;
}

/** Subscribes to `view` as a UI does, so that every snapshot is built. Returns the unsubscribe function. */
async function subscribeToView(view) {
  const unsubscribe = view.subscribe(() => {});
  await waitForSnapshot(view, isLive);
  return unsubscribe;
}

export function measureQueue() {
  const sessions = new Map();
  return measureOnOneHost("Queue depth", [100, 1000, 10_000], async (host, depth) => {
    if (!sessions.has(depth)) sessions.set(depth, await createSessionWithQueue(host, depth));
    const session = sessions.get(depth);
    const waitForWaitingCount = (count) =>
      waitForSnapshot(session.view, (view) => view.session.waitingCount === count);
    let unsubscribe;
    const openCosts = await measureCpu(
      host,
      "Open the view",
      async () => (unsubscribe = await subscribeToView(session.view)),
    );

    async function sendAndWithdraw() {
      const message = session.send(encodeScript(), { mode: "queue" });
      await waitForWaitingCount(depth + 1);
      await message.withdraw();
      await waitForWaitingCount(depth);
    }
    async function holdAndRelease() {
      for (const action of ["hold", "release"]) {
        const changedMessages = await session.updateQueue(action);
        assert.equal(changedMessages.length, depth);
        await waitForSnapshot(
          session.view,
          ({ queue }) => queue.at(-1).revision === changedMessages.at(-1).revision,
        );
      }
    }
    const costs = {
      ...openCosts,
      ...(await measureCpu(host, "Send one and withdraw it", sendAndWithdraw, 20)),
      ...(await measureCpu(host, "Hold and release all", holdAndRelease)),
    };
    unsubscribe();
    return costs;
  });
}

export const measureSessions = () =>
  measureOnOneHost("Sessions", [20, 200, 2000], async (host, count) => {
    const client = createClient({ url: host.url, token });
    const ids = createRange(count).map(() => crypto.randomUUID());
    await mapConcurrently(count, 16, (index) =>
      callMethod(host.url, "createSession", { sessionId: ids[index] }),
    );
    const views = ids.map((id) => client.session(id).view);
    let unsubscribers;
    const openCosts = await measureCpu(
      host,
      "Open every view",
      async () => (unsubscribers = await Promise.all(views.map(subscribeToView))),
    );

    const { sessionList } = client;
    const listCosts = await measureCpu(host, "List them all", async () => {
      unsubscribers.push(await subscribeToView(sessionList));
      while (sessionList.getSnapshot().sessions.length < count) await sessionList.loadMore();
    });
    const turnCosts = await measureCpu(host, "A turn in each, with the list open", () =>
      mapConcurrently(count, 16, async (index) => {
        assert.equal(await client.session(ids[index]).send(encodeScript()).answer(), getExpectedAnswer(1));
      }),
    );
    for (const unsubscribe of unsubscribers) unsubscribe();
    return { ...openCosts, ...listCosts, ...turnCosts };
  });

export const measureReaders = () =>
  measureOnOneHost("Readers of 100 deltas", [10, 100, 1000], async (host, count) => {
    const session = await host.client.createSession();
    const [text, expected] = [encodeScript({ deltas: 100, commitEach: true }), getExpectedAnswer(100)];
    const watchers = await mapConcurrently(count, 16, () => watchAnswers(host.url, [session.id]));
    const connectionCosts = await measureCpu(host, "One connection per reader", async () => {
      const answers = watchers.map(({ next }) => next(session.id));
      await sendText(host.url, session.id, text);
      for (const answer of answers) assert.equal(await answer, expected);
    });
    for (const { close } of watchers) close();

    const unsubscribers = await Promise.all(createRange(count).map(() => subscribeToView(session.view)));
    const sharedClientCosts = await measureCpu(host, "In one client", async () => {
      const message = session.send(text);
      for (const answer of createRange(count).map(() => message.answer()))
        assert.equal(await answer, expected);
    });
    for (const unsubscribe of unsubscribers) unsubscribe();
    return { ...connectionCosts, ...sharedClientCosts };
  });

export const measureAnswer = () =>
  measureOnOneHost("Deltas in an answer", [100, 1000, 10_000], async (host, deltaCount) => {
    async function measureStream(label, fields) {
      const session = await host.client.createSession();
      const [unsubscribe, expected] = [await subscribeToView(session.view), getExpectedAnswer(fields.deltas)];
      const getStreamedText = ({ turn }) => turn?.step?.parts[0]?.part.value;
      const id = "question";
      const liveCosts = await measureCpu(host, label, async () => {
        session.send(encodeScript({ ...fields, end: "hold" }), { id });
        await waitForSnapshot(
          session.view,
          (view) => getStreamedText(view)?.length === fields.deltas * deltaLength,
        );
      });
      assert.equal(getStreamedText(session.view.getSnapshot()), expected);

      const lateReaderSession = createClient({ url: host.url, token }).session(session.id);
      let text = "";
      const lateReaderCosts = await measureCpu(host, `${label}, late reader`, async () => {
        for await (const delta of lateReaderSession.message(id).text()) {
          text += delta;
          if (text.length >= expected.length) break;
        }
      });
      assert.equal(text, expected);
      unsubscribe();
      await session.stop();
      return { ...liveCosts, ...lateReaderCosts };
    }
    return {
      ...(await measureStream("One commit per delta", { deltas: deltaCount, commitEach: true })),
      ...(await measureStream("100× as many, unthrottled", { deltas: 100 * deltaCount })),
    };
  });

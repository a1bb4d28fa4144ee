import assert from "node:assert/strict";
import { copyFileSync } from "node:fs";
import { join } from "node:path";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { createTempDirectory, startHost } from "../fixtures/host.js";
import { createRange, isLive, measureDuration, waitForSnapshot } from "../fixtures/measure.js";
import { encodeScript, getExpectedAnswer } from "../fixtures/script.js";
import { createSessionWithHistory } from "../fixtures/sessions.js";
import { computeMedian } from "../shared/stats.js";
import { linearGrowthLimit, measureGrowth } from "./growth.js";

const sizes = [100, 1000, 10_000];
const databases = new Map();

/** Returns the path of a fresh copy of a database whose session `long` has `turnCount` turns. */
async function copyDatabase(turnCount) {
  if (!databases.has(turnCount)) {
    const host = await startHost();
    await createSessionWithHistory(host, "long", turnCount);
    await host.stop();
    databases.set(turnCount, host.location);
  }
  const copyPath = join(createTempDirectory(), "midturn.db");
  copyFileSync(databases.get(turnCount), copyPath);
  return copyPath;
}

async function measureHost(turnCount) {
  const location = await copyDatabase(turnCount);
  let host;
  const startupMs = await measureDuration(async () => {
    host = await startHost({ location });
    await host.client.listSessions();
  });
  const warmUpSession = await createSessionWithHistory(host, "warm-up", 50);
  for (const _ of createRange(10)) await warmUpSession.get();

  const session = host.client.session("long");
  let unsubscribe;
  const openViewMs = await measureDuration(async () => {
    unsubscribe = session.view.subscribe(() => {});
    assert.equal((await waitForSnapshot(session.view, isLive)).transcript.length, 100);
  });
  const [acknowledgementLatenciesMs, answerLatenciesMs] = [[], []];
  for (const _ of createRange(15)) {
    const sentAt = performance.now();
    const message = session.send(encodeScript());
    await message.acknowledged();
    acknowledgementLatenciesMs.push(performance.now() - sentAt);
    assert.equal(await message.answer(), getExpectedAnswer(1));
    answerLatenciesMs.push(performance.now() - sentAt);
  }
  unsubscribe();
  await host.stop();
  return {
    "Start the host's process, to its first reply": startupMs,
    "Of that, open the store and listen": host.openMs,
    "Open the session cold, until its view is live": openViewMs,
    "Send, until acknowledged": computeMedian(acknowledgementLatenciesMs),
    "Send, until answered": computeMedian(answerLatenciesMs),
  };
}

export const measureHistory = () =>
  measureGrowth({ title: "Turns of history, ms", sizes, rounds: 7, limit: 1.5, measure: measureHost });

/** A model request contains the whole history, so the expected cost is linear in the turn count. */
export async function measurePrompt() {
  const provider = await createScriptedProvider();
  const hosts = new Map();
  for (const turnCount of sizes)
    hosts.set(
      turnCount,
      await startHost({ location: await copyDatabase(turnCount), modelUrl: provider.modelUrl }),
    );

  async function measureTurns(turnCount) {
    const session = hosts.get(turnCount).client.session("long");
    const model = provider.route(() => true);
    async function sendToProvider(options) {
      const sentAt = performance.now();
      const message = session.send("Go on.", options);
      const acknowledged = await measureDuration(message.acknowledged);
      const request = await model.nextRequest();
      assert(request.items.length > 2 * turnCount);
      request.text("Going");
      await message.delivered();
      return { request, message, acknowledged, arrived: request.arrivedAt - sentAt };
    }
    const sendResult = await sendToProvider();
    const steerResult = await sendToProvider({ mode: "steer", timing: "now" });
    steerResult.request.finish();
    assert.equal(await steerResult.message.answer(), "Going");
    model.close();
    return {
      "Send, until acknowledged": sendResult.acknowledged,
      "Send, until the provider receives it": sendResult.arrived,
      "`NOW` steer, until the provider receives it": steerResult.arrived,
    };
  }

  const result = await measureGrowth({
    title: "Turns in `loop`'s prompt, ms",
    sizes,
    rounds: 7,
    limit: linearGrowthLimit,
    measure: measureTurns,
  });
  for (const host of hosts.values()) await host.stop();
  await provider.close();
  return result;
}

import { MessageState } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { expect, it, onTestFinished } from "vitest";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";
import { collectStream } from "../packages/sdk-server/src/testing/test-host.js";
import { startScript } from "./testing/script.js";

it("the fetch example serves calls while another process runs the turns", { timeout: 120_000 }, async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const env = { DATABASE_URL: await postgres.createDatabase(), MIDTURN_TOKEN: "token" };
  const webProcess = await startScript("examples/fetch-handler/web.js", { env });
  const url = `${webProcess.url}/api/agents`;
  const session = await createClient({ url, token: "token" }).createSession();
  const earlyMessage = session.send("early");
  const reply = collectStream(earlyMessage.text());
  const getQueueStates = async () => (await session.get()).queue.map(({ state }) => state);
  await expect.poll(getQueueStates, { timeout: 20_000 }).toEqual([MessageState.PROCESSING]);

  const runner = await startScript("examples/fetch-handler/runner.js", { env });
  expect((await reply).join("")).toBe(`Process ${runner.pid} received: early`);
  expect((await collectStream(session.send("late").text())).join("")).toBe(
    `Process ${runner.pid} received: late`,
  );
  await expect(createClient({ url, token: "wrong" }).listAgents()).rejects.toMatchObject({
    reason: "unauthenticated",
  });

  const getProbeStatuses = () =>
    Promise.all(["healthz", "readyz"].map(async (name) => (await fetch(`${url}/${name}`)).status));
  expect(await getProbeStatuses()).toEqual([200, 200]);
  await postgres.crash();
  expect(await getProbeStatuses()).toEqual([200, 503]);
  await postgres.start();
  await expect.poll(getProbeStatuses, { timeout: 20_000 }).toEqual([200, 200]);
  expect(await Promise.all([webProcess.kill("SIGTERM"), runner.kill("SIGTERM")])).toEqual([0, 0]);
});

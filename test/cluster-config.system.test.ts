import { createClient, MessageState, TurnEndReason } from "@midturn/sdk-client";
import { expect, it, onTestFinished, vi } from "vitest";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

vi.setConfig({ testTimeout: 240_000 });
const timeoutMs = 60_000;
const waitUntil = (condition) => vi.waitUntil(condition, { timeout: timeoutMs, interval: 20 });
const createHostClient = ({ url }) => createClient({ url, token });

async function createConfigs() {
  const provider = await startScriptedProvider();
  const oldConfig = createLoopConfig(provider, { approval: "always" });
  const newConfig = { agents: { ...oldConfig.agents, added: oldConfig.agents.main } };
  return { oldConfig, newConfig, model: provider.route(() => true) };
}

async function openApproval(model, host, id) {
  const session = await createHostClient(host).createSession({ id, agentId: "added" });
  session.send(id);
  const request = await model.nextRequest({ timeoutMs });
  request.toolCall();
  request.finish();
  return waitUntil(async () => (await session.get()).turn.approvals[0]);
}

it("keeps 20 pending approvals when their host stops while a peer lacks their agent", async () => {
  const postgres = await startPostgres();
  onTestFinished(postgres.stop);
  const args = ["--database-url", await postgres.createDatabase()];
  const { oldConfig, newConfig, model } = await createConfigs();
  const [outdatedHost, ownerHost] = await Promise.all(
    [oldConfig, newConfig, newConfig].map((config) => startMidturnHost({ config, args })),
  );
  const approvalIds = new Map();
  for (let index = 0; index < 20; index++)
    approvalIds.set(`s${index}`, (await openApproval(model, ownerHost, `s${index}`)).id);

  await ownerHost.kill("SIGTERM");
  model.runToolsWith((toolRun) => toolRun.release("done"));
  model.respondWith((request) => request.reply("Done."));
  for (const [sessionId, approvalId] of approvalIds) {
    const session = createHostClient(outdatedHost).session(sessionId);
    const steer = await session.send("And the rest").acknowledged();
    expect(steer.state).toBe(MessageState.STEERING);
    expect(await session.answerApproval(approvalId, true)).toMatchObject({ approved: true });
    expect(await session.message(steer).answer()).toBe("Done.");
  }
  expect(model.toolRuns).toHaveLength(20);
});

it("keeps approvals on SQLite across a crash and a restart without their agent, and accepts StopTurn", async () => {
  const { oldConfig, newConfig, model } = await createConfigs();
  const args = ["--data", createTemporaryDirectory()];
  const firstHost = await startMidturnHost({ config: newConfig, args });
  const approval = await openApproval(model, firstHost, "kept");
  await openApproval(model, firstHost, "stopped");
  await firstHost.kill();

  const secondHost = await startMidturnHost({ config: oldConfig, args });
  const stoppedSession = createHostClient(secondHost).session("stopped");
  await stoppedSession.stop({ turnId: (await stoppedSession.get()).turn.id });
  await waitUntil(async () => !(await stoppedSession.get()).turn);
  expect((await stoppedSession.get()).transcript.at(-1).entry.value.reason).toBe(TurnEndReason.STOPPED);
  await secondHost.kill();

  const thirdHost = await startMidturnHost({ config: newConfig, args });
  await createHostClient(thirdHost).session("kept").answerApproval(approval.id, true);
  await waitUntil(() => model.toolRuns.length === 1);
});

import { MidStreamBehavior, Mode, Steering } from "@midturn/protocol";
import { expect, it } from "vitest";
import { createMemoryStore, resolveMidStreamBehavior } from "../index.js";
import { createMockHarness } from "../testing/mock-harness.js";
import { getRefusal, startHost } from "../testing/test-host.js";

it.each([
  [{ steering: Steering.NATIVE }, "steer"],
  [{ steering: Steering.EMULATED }, "queue"],
  [{ steering: Steering.NONE }, "queue"],
  [{ steering: Steering.NATIVE, configured: "queue" }, "queue"],
  [{ steering: Steering.NONE, configured: "queue", stored: "steer" }, "steer"],
  [{ steering: Steering.NATIVE, stored: "STEER!" }, "steer"],
])("resolves %o to %s", (agent, behavior) => {
  expect(resolveMidStreamBehavior(agent)).toBe(behavior);
});

it("lets a stored setting override the configuration, at once and after a restart", async () => {
  const options = { store: createMemoryStore(), agent: { midStreamBehavior: "queue" } };
  const updateBehavior = async (host, midStreamBehavior) =>
    (await host.agents.updateAgent({ agentId: "main", midStreamBehavior })).agent;
  const firstHost = await startHost(options);
  expect((await firstHost.send("a")).mode).toBe(Mode.QUEUE);
  await updateBehavior(firstHost, MidStreamBehavior.STEER);
  expect((await firstHost.send("b")).mode).toBe(Mode.STEER);
  await firstHost.close();

  const secondHost = await startHost(options);
  expect((await updateBehavior(secondHost, MidStreamBehavior.UNSPECIFIED)).midStreamBehavior).toBe(
    MidStreamBehavior.STEER,
  );
  expect((await secondHost.send("c")).mode).toBe(Mode.STEER);
  expect(await updateBehavior(secondHost, MidStreamBehavior.DEFAULT)).toMatchObject({
    midStreamBehavior: MidStreamBehavior.QUEUE,
    storedMidStreamBehavior: MidStreamBehavior.DEFAULT,
  });
});

it("warns about an invalid stored setting, and uses the default", async () => {
  const store = createMemoryStore();
  await store.setAgentSetting("main", "shout");
  const host = await startHost({ store });
  expect((await host.agents.listAgents({})).agents[0].midStreamBehavior).toBe(MidStreamBehavior.STEER);
  expect(host.logs).toMatchObject([{ agentId: "main", setting: "shout" }]);
});

it("keeps a session readable after its agent is removed from the configuration", async () => {
  const store = createMemoryStore();
  const firstHost = await startHost({ store });
  await firstHost.send("open");
  await firstHost.close();

  const secondHost = await startHost({ store, agents: { other: { harness: createMockHarness() } } });
  expect((await secondHost.getSnapshot()).queue).toMatchObject([{ id: "open" }]);
  expect(await secondHost.send("open")).toMatchObject({ id: "open" });
  expect(await getRefusal(secondHost.send("more"))).toMatchObject({ reason: "agent_not_found" });
});

it("lists the missing required features, and creates nothing", async () => {
  const host = await startHost();
  const createCall = host.rpc.createSession({
    sessionId: "new",
    requiredFeatures: ["approvals", "durable", "unknown_feature"],
  });
  expect(await getRefusal(createCall)).toMatchObject({
    reason: "feature_unsupported",
    missingFeatures: ["durable", "unknown_feature"],
  });
  expect(await getRefusal(host.getSnapshot({ sessionId: "new" }))).toMatchObject({
    reason: "session_not_found",
  });
});

import { expect, it } from "vitest";
import { createMockHarness } from "../../testing/mock-harness.js";
import { startHost } from "../../testing/test-host.js";

const key = { tenant: "", sessionId: "deleted" };

/** Tests that `Harness.forget` is retried. `createOpener` returns a function that opens one store repeatedly. */
export function defineErasureTests(createOpener) {
  /** Starts a host whose `forget` fails `failureCount` times. `erased` resolves when it succeeds. */
  async function startErasingHost(openStore, failureCount) {
    const { promise: erased, resolve } = Promise.withResolvers();
    let attemptCount = 0;
    async function forget(session) {
      if (attemptCount++ < failureCount) throw new Error(attemptCount < 3 ? "EBUSY" : "EACCES");
      resolve(session);
    }
    return {
      ...(await startHost({ store: await openStore(), harness: { ...createMockHarness(), forget } })),
      erased,
    };
  }

  async function deleteSession({ rpc }) {
    await rpc.createSession(key);
    await rpc.deleteSession(key);
  }

  it("retries Harness.forget until it succeeds, and logs each cause once", async () => {
    const host = await startErasingHost(await createOpener(), 3);
    await deleteSession(host);
    expect(await host.erased).toEqual(key);
    expect(host.logs.filter(({ message }) => message.includes("Harness.forget failed"))).toHaveLength(2);
  });

  it("retries Harness.forget after a restart, even if an intermediate host lacks the agent", async () => {
    const openStore = await createOpener();
    const failingHost = await startErasingHost(openStore, Infinity);
    await deleteSession(failingHost);
    await failingHost.close();
    const agents = { other: { harness: createMockHarness() } };
    await (await startHost({ store: await openStore(), agents })).close();

    const restartedHost = await startErasingHost(openStore, 0);
    expect(await restartedHost.erased).toEqual(key);
    await expect.poll(() => restartedHost.store.listUnfinishedSessions(), { timeout: 30_000 }).toEqual([]);
    expect((await restartedHost.store.getSession(key)).session.agentId).toBe("");
  });
}

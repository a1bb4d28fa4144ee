import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { createTemporaryDirectory, isRunning } from "../stdio/testing/harness-host.js";
import { startMockHost } from "./testing/mock-host.js";

const createModes = (...ids) => ({
  modes: { currentModeId: "auto", availableModes: ids.map((id) => ({ id, name: id })) },
});
const createConfigOptions = (...ids) => {
  const options = [{ group: "all", name: "All", options: ids.map((value) => ({ value, name: value })) }];
  const select = { name: "Mode", type: "select", currentValue: "auto", options };
  return { configOptions: [{ ...select, id: "permissions", category: "mode" }] };
};
const getFeatures = async (host) => (await host.getSnapshot()).capabilities.features;

describe.each([
  {
    field: "modes",
    createSession: createModes,
    method: "session/set_mode",
    modeUpdate: { sessionUpdate: "current_mode_update", currentModeId: "auto" },
  },
  {
    field: "configOptions",
    createSession: createConfigOptions,
    method: "session/set_config_option",
    modeUpdate: { sessionUpdate: "config_option_update", ...createConfigOptions("auto", "default") },
  },
])("an agent with $field", ({ createSession, method, modeUpdate }) => {
  const session = createSession("auto", "default");

  test("is set to its approval mode, and declares approvals", async () => {
    const host = await startMockHost({ agent: { session } });
    await host.send("m");
    expect((await host.waitForEcho()).mode).toBe("default");
    expect(await getFeatures(host)).toContain("approvals");
  });

  test.each([session, {}])("is set to that mode again after session/load (%#)", async (load) => {
    const initialize = { agentCapabilities: { loadSession: true } };
    const host = await startMockHost({ agent: { initialize, session, load }, idleMs: 1 });
    await host.send("first");
    const { pid } = await host.waitForEcho();
    await vi.waitUntil(() => !isRunning(pid), { timeout: 20_000 });
    await host.send("second");
    expect(await host.waitForEcho(2)).toMatchObject({ texts: ["second"], mode: "default" });
  });

  test("is reset to the target mode after it changes its own mode", async () => {
    const host = await startMockHost({ agent: { session } });
    await host.runScript(["changeMode", "auto"], ["update", modeUpdate], ["waitFor", method]);
    expect((await host.waitForEvent("custom")).name).toBe("acp.notice");
    await host.waitForTurnEnd();
    await host.send("next");
    expect((await host.waitForEcho()).mode).toBe("default");
  });

  test("fails the turn if the mode reset fails, and receives no prompt until a reset succeeds", async () => {
    const failureFlag = join(createTemporaryDirectory(), "fail");
    const host = await startMockHost({ agent: { session, rejects: { [method]: failureFlag } } });
    await host.send("first");
    await host.waitForTurnEnd();

    writeFileSync(failureFlag, "");
    await host.runScript(["changeMode", "auto"], ["update", modeUpdate], ["waitFor", "session/cancel"]);
    expect(await host.waitForTurnEnd(2)).toBe("FAILED");
    await host.send("blocked");
    await host.waitForState("blocked", "FAILED");

    rmSync(failureFlag);
    await host.send("last");
    expect(await host.waitForEcho(2)).toMatchObject({ texts: ["last"], mode: "default" });
  });

  test.each([
    { mode: undefined, declaresApprovals: false },
    { mode: "careful", declaresApprovals: true },
    { mode: "yolo", declaresApprovals: false },
  ])("and no known mode declares approvals: $declaresApprovals with mode $mode", async (row) => {
    const agent = { session: createSession("auto", "careful", "yolo") };
    const host = await startMockHost({ agent, mode: row.mode });
    await host.send("m");
    expect((await host.waitForEcho()).mode).toBe(row.mode);
    expect((await getFeatures(host)).includes("approvals")).toBe(row.declaresApprovals);
  });

  test("receives no prompt if it lacks the configured mode", async () => {
    const host = await startMockHost({ agent: { session }, mode: "careful" });
    await host.send("m");
    const { failure } = (await host.waitForState("m", "FAILED")).message;
    expect(failure.message).toContain('mode "careful" is not available (available: auto, default)');
  });
});

test("an agent without modes does not declare approvals", async () => {
  expect(await getFeatures(await startMockHost())).not.toContain("approvals");
});

test("an agent that ignores session/set_config_option receives no prompt", async () => {
  const agent = { session: createConfigOptions("auto", "default"), ignoresMode: true };
  const host = await startMockHost({ agent });
  await host.send("m");
  expect((await host.waitForState("m", "FAILED")).message.failure.message).toContain('stayed in mode "auto"');
});

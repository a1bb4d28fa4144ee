import { TurnEndReason } from "@midturn/protocol";
import { expect, test, vi } from "vitest";
import { mockAgentPath } from "../../packages/harnesses/src/acp/testing/mock-host.js";
import { isRunning } from "../../packages/harnesses/src/stdio/testing/harness-host.js";
import { startForegroundHost } from "./testing/foreground-host.js";

/** Starts a turn that runs until the agent process receives SIGUSR2. */
async function startBlockedTurn() {
  const args = [mockAgentPath, JSON.stringify({ ignoresEndOfInput: true })];
  const host = await startForegroundHost({ harness: "acp", command: process.execPath, args });
  await host.send(JSON.stringify([["echo"], ["waitForSignal"], ["text", "Done."]]));
  const { pid } = JSON.parse((await host.waitForEvent("textDelta")).text);
  return { host, agentPid: pid };
}

test("an agent finishes its turn during the drain after Ctrl+C", async () => {
  const { host, agentPid } = await startBlockedTurn();
  host.pressCtrlC();
  process.kill(agentPid, "SIGUSR2");
  expect(await host.exited).toEqual([0, null]);
  expect(isRunning(agentPid)).toBe(false);
  const restarted = await host.restart();
  expect((await restarted.waitForEvent("turnEnded")).reason).toBe(TurnEndReason.COMPLETED);
});

test("an agent is terminated when the host's process group is killed", async () => {
  const { host, agentPid } = await startBlockedTurn();
  process.kill(-host.child.pid, "SIGKILL");
  await vi.waitUntil(() => !isRunning(agentPid), { timeout: 20_000 });
});

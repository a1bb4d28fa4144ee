import { execFileSync } from "node:child_process";
import { isolate } from "@midturn/harnesses";
import { isolateAcpAgent } from "@midturn/harnesses/acp";
import { expect, test, vi } from "vitest";
import { createTemporaryDirectory, startMidturnHost, startScriptedProvider, token } from "./testing/serve.js";

function createAgentConfig(name, directory, baseUrl) {
  if (name !== "codex") return { harness: "acp", ...isolateAcpAgent(name, directory, baseUrl) };
  const model = { id: "scripted", baseUrl, apiKeyEnv: "DUMMY_KEY" };
  return { harness: "codex", model, ...isolate(directory, baseUrl) };
}

function listRunningProcesses() {
  const rows = execFileSync("ps", ["-A", "-o", "pid=,ppid=,stat="], { encoding: "utf8" }).trim().split("\n");
  return rows.map((row) => row.trim().split(/\s+/)).filter(([, , state]) => !state.startsWith("Z"));
}

function findDescendants(pid, processes = listRunningProcesses()) {
  const children = processes.filter(([, parent]) => parent === `${pid}`).map(([child]) => child);
  return children.flatMap((child) => [child, ...findDescendants(child, processes)]);
}

test.each(["codex", "codex-acp", "claude-agent-acp"])(
  "%s exits when the host is killed, and its thread is resumed after the restart",
  async (name) => {
    const provider = await startScriptedProvider();
    const model = provider.route(({ tools }) => tools.length > 2);
    const nextRequest = () => model.nextRequest({ timeoutMs: 60_000 });
    const main = createAgentConfig(name, createTemporaryDirectory(), provider.modelUrl);
    const host = await startMidturnHost({ config: { agents: { main } } });
    const callMethod = (method, fields) =>
      fetch(`${host.url}/midturn.v1.SessionService/${method}`, {
        method: "POST",
        headers: {
          authorization: `Bearer ${token}`,
          "content-type": "application/json",
          connection: "close",
        },
        body: JSON.stringify({ sessionId: "s", ...fields }),
      });
    const send = (text) =>
      callMethod("SendMessage", { messageId: text, content: [{ text }], mode: "MODE_QUEUE" });

    await callMethod("CreateSession");
    await send("first");
    (await nextRequest()).reply("ANSWER");
    await send("second");
    await nextRequest();
    const children = findDescendants(host.child.pid);
    expect(children.length).toBeGreaterThan(1);

    await host.kill();
    await vi.waitUntil(() => !listRunningProcesses().some(([pid]) => children.includes(pid)), {
      timeout: 30_000,
      interval: 250,
    });

    const restarted = await host.start();
    await send("third");
    const resumedRequest = await nextRequest();
    expect(resumedRequest.items).toContainEqual(
      expect.objectContaining({ type: "assistant_text", text: "ANSWER" }),
    );
    resumedRequest.reply("Done.");
    expect((await restarted.kill("SIGTERM")).code).toBe(0);
  },
  180_000,
);

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { Mode, Steering } from "@midturn/protocol";
import { describe, expect, test, vi } from "vitest";
import {
  createTemporaryDirectory,
  findMarkers,
  findThreadFiles,
  startHarnessHost,
  startModel,
} from "../stdio/testing/harness-host.js";
import { createAcp, isolateAcpAgent } from "./index.js";

vi.setConfig({ testTimeout: 120_000 });

/** Starts a turn on the real agent `name`, and waits for its first model request. */
async function startTurn(name, options = {}) {
  const directory = createTemporaryDirectory();
  const { provider, model } = await startModel();
  const agent = isolateAcpAgent(name, directory, provider.modelUrl);
  const mcpServers = { work: { url: provider.mcpUrl } };
  const host = await startHarnessHost(
    await createAcp({ ...agent, folder: directory, mcpServers, ...options }),
  );
  await host.send("FIRST");
  return { directory, cwd: agent.cwd, host, model, firstRequest: await model.nextRequest() };
}

describe.each(["codex-acp", "claude-agent-acp"])("%s", (name) => {
  test("requests approval for a tool, accepts a steer in the same turn, and forwards a denial note", async () => {
    const { host, model, firstRequest } = await startTurn(name);
    const { capabilities } = await host.getSnapshot();
    expect(capabilities.steering).toBe(Steering.NATIVE);
    expect(capabilities.features).toContain("approvals");
    const call = firstRequest.toolCall();
    firstRequest.finish();
    expect((await host.answerApproval(1, true)).arguments).toContain(call.ticket);
    const toolRun = await call.started();
    await host.steer("STEER");
    toolRun.release("OUTPUT");
    expect(await host.waitForToolResult()).toBe("OK OUTPUT");

    const secondRequest = await model.nextRequest();
    const deniedCall = secondRequest.toolCall();
    secondRequest.finish();
    model.respondWith((request) => request.reply("Done."));
    await host.answerApproval(2, false, "NOTE");
    expect(await host.waitForTurnEnd()).toBe("COMPLETED");
    expect(deniedCall.executions).toBe(0);
    expect(findMarkers(model.requests.at(-1), "OUTPUT", "STEER", "NOTE")).toEqual([
      "OUTPUT",
      "STEER",
      "NOTE",
    ]);
    expect(await host.describeQueue()).toEqual([]);
  });

  test("a steer that a stop may have dropped is unconfirmed", async () => {
    const { host, firstRequest } = await startTurn(name);
    firstRequest.text("Begun");
    await host.steer("STEER");
    await host.send("LATER", { mode: Mode.QUEUE });
    await host.stopTurn();
    expect(await host.waitForTurnEnd()).toBe("STOPPED");
    expect(await host.describeQueue()).toEqual([
      "FIRST UNCONFIRMED",
      expect.stringMatching(/STEER (UNCONFIRMED|HELD)/),
      "LATER HELD",
    ]);
  });

  test.each([400, 429])("HTTP %d from the provider fails the turn and holds the queue", async (status) => {
    const { host, model, firstRequest } = await startTurn(name);
    await host.send("LATER", { mode: Mode.QUEUE });
    model.respondWith((request) => request.fail(status));
    firstRequest.fail(status);
    expect(await host.waitForTurnEnd()).toBe("FAILED");
    expect(await host.describeQueue()).toEqual(["FIRST UNCONFIRMED", "LATER HELD"]);
  });

  test("a model response that looks like an error completes the turn", async () => {
    const { host, firstRequest } = await startTurn(name);
    firstRequest.reply("API Error: 429 Too Many Requests");
    expect(await host.waitForTurnEnd()).toBe("COMPLETED");
    expect((await host.waitForEvent("textDelta")).text).toContain("API Error");
  });

  test("resumes a session in a new process, escapes a slash command, and deletes the thread", async () => {
    const { host, model, firstRequest, directory } = await startTurn(name, { idleMs: 1 });
    firstRequest.reply("ANSWER");
    await host.waitForTurnEnd();

    await host.sendText("m", "/compact SECOND");
    const secondRequest = await model.nextRequest();
    expect(secondRequest.items).toContainEqual(
      expect.objectContaining({ type: "assistant_text", text: "ANSWER" }),
    );
    expect(findMarkers(secondRequest, "FIRST", "/compact SECOND")).toEqual(["FIRST", "/compact SECOND"]);

    expect(findThreadFiles(directory, "ANSWER")).toHaveLength(1);
    await host.rpc.deleteSession({ sessionId: "s" });
    expect(findThreadFiles(directory, "ANSWER")).toEqual([]);
  });
});

test.each([
  [
    "codex-acp",
    "exec_command",
    { cmd: "echo new > notes", sandbox_permissions: "require_escalated", justification: "Write" },
  ],
  [
    "codex-acp",
    "exec_command",
    { cmd: "apply_patch <<'END'\n*** Begin Patch\n*** Add File: notes\n+new\n*** End Patch\nEND" },
  ],
  ["claude-agent-acp", "Bash", { command: "echo new > notes", description: "Write" }],
  ["claude-agent-acp", "Write", { file_path: "notes", content: "new\n" }],
  ["claude-agent-acp", "Edit", { file_path: "notes", old_string: "", new_string: "new\n" }],
])("%s runs its built-in tool %s after one approval (%#)", async (name, tool, input) => {
  const { host, model, firstRequest, cwd } = await startTurn(name);
  model.respondWith((request) => request.reply("Done."));
  firstRequest.toolCall({ name: tool, arguments: JSON.stringify(input) });
  firstRequest.finish();

  await host.waitForEvent("approvalRequested");
  expect(existsSync(join(cwd, "notes"))).toBe(false);
  const call = await host.answerApproval(1, true);
  expect(call.arguments).toContain("notes");
  expect(call.arguments).toContain("new");
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(readFileSync(join(cwd, "notes"), "utf8")).toBe("new\n");
});

import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, it, onTestFinished, vi } from "vitest";
import {
  createLoopConfig,
  createTemporaryDirectory,
  midturnPath,
  startScriptedProvider,
  token,
} from "../testing/serve.js";
import { callTools } from "./testing/agent-host.js";

const serverPath = fileURLToPath(new URL("testing/blocking-server.js", import.meta.url));
const databaseUrl = "postgres://user:secret@127.0.0.1:1/midturn";

/** Starts `midturn serve` as a process group leader, as a shell does, and waits until a stdio tool is running. */
async function startHostInTool() {
  const [cwd, home] = [createTemporaryDirectory(), createTemporaryDirectory()];
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const mcpServers = { local: { command: process.execPath, args: [serverPath], approval: "never" } };
  writeFileSync(join(cwd, "config.json"), JSON.stringify(createLoopConfig(provider, { mcpServers })));
  const env = {
    PATH: process.env.PATH,
    HOME: home,
    MIDTURN_TOKEN: token,
    DUMMY_KEY: "dummy-key",
    DATABASE_URL: databaseUrl,
  };
  const host = spawn(process.execPath, [midturnPath, "serve", "--port", "0", "--config", "config.json"], {
    cwd,
    env,
    detached: true,
  });
  const exited = once(host, "exit");
  onTestFinished(() => host.kill("SIGKILL"));
  const [line] = await once(createInterface(host.stdout), "line");
  const url = line.split(" ").at(-1);

  async function callRpc(method, request) {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const body = JSON.stringify({ sessionId: "s", ...request });
    const response = await fetch(`${url}/midturn.v1.SessionService/${method}`, {
      method: "POST",
      headers,
      body,
    });
    expect(response.status).toBe(200);
  }
  await callRpc("CreateSession");
  await callRpc("SendMessage", { messageId: "open", content: [{ text: "open" }] });
  await callTools(model, { name: "block", arguments: "{}" });
  const server = await vi.waitFor(() => JSON.parse(readFileSync(join(cwd, "started.json"), "utf8")), 30_000);
  return {
    host,
    exited,
    model,
    server,
    cwd,
    env,
    releaseTool: () => writeFileSync(join(cwd, "release"), ""),
  };
}

/** A zombie process has exited: a container's init process may never reap it. */
function waitUntilExited(pid) {
  const getState = () => spawnSync("ps", ["-o", "stat=", "-p", `${pid}`], { encoding: "utf8" }).stdout.trim();
  return vi.waitFor(() => expect(getState()).toMatch(/^(Z.*)?$/), { timeout: 20_000, interval: 200 });
}

const getToolResult = (request) => request.items.find(({ type }) => type === "tool_result").text;

it("lets a running tool finish after SIGINT to the host's process group, and then terminates the server", async () => {
  const { host, exited, model, server, cwd, env, releaseTool } = await startHostInTool();
  process.kill(-host.pid, "SIGINT");
  releaseTool();
  await exited;
  await waitUntilExited(server.pid);

  const restartedHost = spawn(host.spawnfile, host.spawnargs.slice(1), { cwd, env, stdio: "ignore" });
  onTestFinished(() => restartedHost.kill("SIGKILL"));
  expect(getToolResult(await model.nextRequest())).toBe("released");
});

it("terminates the server when the host is killed with SIGKILL", async () => {
  const { host, server } = await startHostInTool();
  host.kill("SIGKILL");
  await waitUntilExited(server.pid);
});

it("lets a tool write to standard error after the host's standard error is closed", async () => {
  const { host, model, releaseTool } = await startHostInTool();
  await once(host.stderr.destroy(), "close");
  releaseTool();
  expect(getToolResult(await model.nextRequest())).toBe("released");
});

it("passes the server neither the token, the API key nor the database URL", async () => {
  const { server } = await startHostInTool();
  expect(
    Object.keys(server.env)
      .filter((name) => !name.startsWith("__CF_"))
      .sort(),
  ).toEqual(["HOME", "PATH"]);
});

import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "@connectrpc/connect";
import { createConnectTransport } from "@connectrpc/connect-node";
import { SessionService } from "@midturn/protocol";
import { onTestFinished } from "vitest";
import { createTemporaryDirectory, midturnPath, token } from "../../testing/serve.js";

/** Starts `midturn serve` in its own process group, as a shell does, and creates the session "s". */
export async function startForegroundHost(agent, dataDirectory = createTemporaryDirectory()) {
  const directory = createTemporaryDirectory();
  const configPath = join(directory, "config.json");
  writeFileSync(configPath, JSON.stringify({ agents: { main: agent } }));
  const args = [midturnPath, "serve", "--port", "0", "--config", configPath, "--data", dataDirectory];
  const env = { PATH: process.env.PATH, MIDTURN_TOKEN: token, DUMMY_KEY: "dummy-key" };
  const child = spawn(process.execPath, args, { cwd: directory, env, detached: true });
  const exited = once(child, "exit");
  onTestFinished(() => child.kill("SIGKILL") && exited);

  const [firstOutput] = await once(child.stdout.setEncoding("utf8"), "data");
  const [baseUrl] = firstOutput.match(/http:\S+/);
  const addToken = (next) => (request) => {
    request.header.set("authorization", `Bearer ${token}`);
    return next(request);
  };
  const rpc = createClient(
    SessionService,
    createConnectTransport({ baseUrl, httpVersion: "1.1", interceptors: [addToken] }),
  );
  await rpc.createSession({ sessionId: "s" });
  const stream = rpc.streamSessions({ sessions: [{ sessionId: "s" }] })[Symbol.asyncIterator]();
  const unreadEvents = [];

  return {
    child,
    exited,
    restart: () => startForegroundHost(agent, dataDirectory),
    send: (value) =>
      rpc.sendMessage({ sessionId: "s", messageId: "m", content: [{ part: { case: "text", value } }] }),
    /** Returns the next event of type `kind`. */
    async waitForEvent(kind) {
      while (true) {
        if (unreadEvents.length === 0) unreadEvents.push(...(await stream.next()).value.events);
        const event = unreadEvents.shift()?.event;
        if (event?.case === kind) return event.value;
      }
    },
    /** Sends SIGINT to the whole process group, as a terminal does for Ctrl+C. */
    pressCtrlC: () => process.kill(-child.pid, "SIGINT"),
  };
}

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { onTestFinished } from "vitest";
import { createTemporaryDirectory } from "../../packages/sdk-server/src/testing/temporary-directory.js";
import { runProgram } from "./program.js";

export { createTemporaryDirectory };

export const midturnPath = fileURLToPath(new URL("../../packages/cli/bin/midturn.js", import.meta.url));
export const token = "test-token";

/** Spawns the built `midturn` command with `runProgram`. */
export function runMidturn(args, options) {
  return runProgram(process.execPath, [midturnPath, ...args], options);
}

/**
 * Starts `midturn serve` on a free port, with `config` or the demo agent. `restart()` kills it with
 * SIGKILL and starts it again with the same port and data directory.
 */
export async function startMidturnHost({
  config,
  directory = createTemporaryDirectory(),
  port = 0,
  args = [],
  env = {},
} = {}) {
  if (config) writeFileSync(join(directory, "config.json"), JSON.stringify(config));
  const options = ["--port", `${port}`, ...(config ? ["--config", "config.json"] : []), ...args];
  const host = runMidturn(["serve", ...options], {
    cwd: directory,
    env: { MIDTURN_TOKEN: token, DUMMY_KEY: "dummy-key", ...env },
  });
  const [line] = await Promise.race([
    once(createInterface(host.child.stdout), "line"),
    host.exited.then(({ stderr }) => [`The host exited: ${stderr}`]),
  ]);
  const url = /^midturn listening on (http:\S+)$/.exec(line)?.[1];
  if (!url) throw new Error(line);

  const start = () => startMidturnHost({ config, directory, port: new URL(url).port, args, env });
  const dataDirectory = /^Data directory: (.+)$/m.exec(host.output.stdout)?.[1];
  return { ...host, url, directory, dataDirectory, start, restart: () => host.kill().then(start) };
}

/** Starts a scripted provider, which is closed when the test ends. */
export async function startScriptedProvider() {
  const provider = await createScriptedProvider();
  onTestFinished(() => provider.close());
  return provider;
}

/** Creates a config with one `loop` agent, whose model and MCP server are `provider`. */
export function createLoopConfig(
  provider,
  { kind = "openai-compatible", approval = "never", ...agent } = {},
) {
  const model = { provider: kind, id: "scripted", baseUrl: provider.modelUrl, apiKeyEnv: "DUMMY_KEY" };
  return {
    agents: {
      main: { harness: "loop", model, mcpServers: { work: { url: provider.mcpUrl, approval } }, ...agent },
    },
  };
}

/** Responds to the next model request with a tool call, and waits until the tool has started. */
export async function holdInTool(model) {
  const request = await model.nextRequest();
  const call = request.toolCall();
  request.finish();
  return { request, call, run: await call.started() };
}

/** The config of a stdio MCP server with the tools `read_all_files` and `wait_for_file`. */
export const fileServerConfig = {
  command: process.execPath,
  args: [fileURLToPath(new URL("serve-files.js", import.meta.url))],
  approval: "never",
};

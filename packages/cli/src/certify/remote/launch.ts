// Starts the remote process of the config's only agent, and then the host. Takes the arguments of `midturn serve`.
import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { HostEnvironment } from "@midturn/conformance";
import { importPeer, MissingPackageError } from "@midturn/harnesses";
import { agentCorePackages } from "../../harnesses/agentcore.js";
import { createModelAgentSetup } from "../model-agent-setup.js";

const environment = process.env as NodeJS.ProcessEnv & HostEnvironment;
const configFile = join(environment.MIDTURN_DATA, "config.json");
const config = JSON.parse(readFileSync(configFile, "utf8"));
const agent = config.agents.main;

// The suite terminates the whole process group. If only the remote process exits, no case can pass, so the host exits too.
function forkScript(script: string, ...args: string[]): ChildProcess {
  const child = fork(new URL(script, import.meta.url), args, {
    stdio: ["ignore", "ignore", "inherit", "ipc"],
  });
  return child.once("exit", () => process.exit(1));
}

async function startRemoteServer(): Promise<string> {
  const [url] = await once(forkScript("remote-server.js", JSON.stringify(agent)), "message");
  return url;
}

async function requireAwsPackages(): Promise<void> {
  const importPackages = () =>
    Promise.all([import("@midturn/harnesses/agentcore"), import("./agentcore-mock.js")]);
  await importPeer([...agentCorePackages, "@smithy/core@3.45.0"], importPackages).catch((error) => {
    if (!(error instanceof MissingPackageError)) throw error;
    console.error(`midturn: ${error.message}`);
    process.exit(1);
  });
}

if (agent.harness === "container") {
  agent.url = `${await startRemoteServer()}/invocations`;
} else if (agent.harness === "agentcore") {
  await requireAwsPackages();
  Object.assign(process.env, {
    AWS_ACCESS_KEY_ID: "dummy",
    AWS_SECRET_ACCESS_KEY: "dummy",
    AWS_EC2_METADATA_DISABLED: "true",
  });
  agent.endpoint = await startRemoteServer();
} else {
  process.env.MIDTURN_WORKER_TOKEN = `worker-${environment.MIDTURN_TOKEN}`;
  const workerConfig = join(environment.MIDTURN_DATA, "worker.json");
  writeFileSync(
    workerConfig,
    JSON.stringify({
      agents: { loop: createModelAgentSetup({ harness: "loop" }).createAgentConfig(environment, "chat") },
    }),
  );
  const hostUrl = `http://127.0.0.1:${environment.MIDTURN_PORT}/workers/main`;
  forkScript(
    "../../main.js",
    "worker",
    "--config",
    workerConfig,
    "--url",
    hostUrl,
    "--data",
    join(environment.MIDTURN_DATA, "worker"),
  );
}

writeFileSync(configFile, JSON.stringify(config));
// Loaded by URL, as a program: a static import of the entry point would be an import cycle.
await import(new URL("../../main.js", import.meta.url).href);

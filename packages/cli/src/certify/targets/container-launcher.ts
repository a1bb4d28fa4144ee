// Starts the container of the config's only agent, and then the host. Takes the arguments of `midturn serve`.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { type AddressInfo, connect, createServer } from "node:net";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { expandPlaceholders, expandVariables } from "./placeholders.js";

const configFile = join(process.env.MIDTURN_DATA as string, "config.json");
const config = JSON.parse(readFileSync(configFile, "utf8"));
const [agent] = Object.values<{
  url: string;
  launch?: { command: string[]; env: Record<string, string> };
}>(config.agents);
if (!agent?.launch) throw new Error(`${configFile} has no agent with a launch field.`);

const port = await findFreePort();
const placeholders = { port: `${port}` };
const [file = "", ...args] = agent.launch.command.map((argument) =>
  expandPlaceholders(argument, placeholders),
);
console.error(
  `Starting the container, which must listen on 127.0.0.1:${port} ($PORT, or {port} in its arguments).`,
);
// The container joins this process group, so the suite kills it with the host. The suite reports only standard error.
spawn(file, args, {
  env: { HOST: "127.0.0.1", PORT: `${port}`, ...expandVariables(agent.launch.env, placeholders) },
  stdio: ["ignore", process.stderr, process.stderr],
})
  .once("error", ({ message }) => exitWithError(`could not be started (${message})`))
  .once("exit", (code, signal) => exitWithError(`exited with ${signal ?? `code ${code}`}`));
while (!(await isListening(port))) await setTimeout(50);

agent.url = expandPlaceholders(agent.url, placeholders);
delete agent.launch;
writeFileSync(configFile, JSON.stringify(config));
// Loaded by URL, as a program: a static import of the entry point would be an import cycle.
await import(new URL("../../main.js", import.meta.url).href);

function exitWithError(description: string): never {
  console.error(`The container ${description}.`);
  process.exit(1);
}

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address() as AddressInfo;
  await once(server.close(), "close");
  return port;
}

function isListening(port: number): Promise<boolean> {
  const socket = connect(port, "127.0.0.1");
  return once(socket, "connect")
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

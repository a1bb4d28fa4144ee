import { mkdir, mkdtemp, rm } from "node:fs/promises";
import { fileURLToPath } from "node:url";
import { startChild } from "../shared/child.js";

// Avoids the system temporary directory, which is often a tmpfs where fsync is a no-op.
const scratchDirectory = fileURLToPath(new URL("../../.cache/bench/", import.meta.url));

/** Starts a system under test in a child process, with its own data directory. */
export async function startSystem(name, execArgv) {
  const { connectClient } = await import(`./${name}/client.js`);
  await mkdir(scratchDirectory, { recursive: true });
  const directory = await mkdtemp(scratchDirectory);

  async function startProcess() {
    system.host = startChild(new URL(`${name}/host.js`, import.meta.url), { execArgv });
    system.client = connectClient(await system.host.call("start", directory));
  }

  const system = {
    name,
    restart: () => system.host.stop().then(startProcess),
    stop: () => system.host.stop().then(() => rm(directory, { recursive: true })),
  };
  await startProcess();
  return system;
}

import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { runProgram } from "./program.js";

/** Starts a script of this repository, and waits for its first output line. It is killed when the test ends. */
export async function startScript(path, { env = {}, nodeOptions = [] } = {}) {
  const script = fileURLToPath(new URL(`../../${path}`, import.meta.url));
  const { child, output, exited, kill } = runProgram(process.execPath, [...nodeOptions, script], {
    env: { PORT: "0", ...env },
  });
  const [line] = await Promise.race([once(createInterface(child.stdout), "line"), exited.then(() => [])]);
  if (line === undefined) throw new Error(`${path} exited: ${output.stderr}`);
  return {
    pid: child.pid,
    url: /http:\S+/.exec(line)?.[0],
    kill: async (signal) => (await kill(signal)).code,
    getStderr: () => output.stderr,
  };
}

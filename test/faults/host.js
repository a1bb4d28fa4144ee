import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

export const midturnPath = fileURLToPath(new URL("../../packages/cli/bin/midturn.js", import.meta.url));

/** The bearer token of every host in a run. */
export const token = "fault-run";

/** The errors that hosts log when a fault makes their store fail. Any other is a breach. */
const expectedErrorPattern = /A commit failed|Lease renewal failed|A turn could not read the store/;

/** Writes `full.json`, with two agents on the loop, and `reduced.json`, without the one that needs approvals. */
export function writeConfigs(directory, { modelUrl, mcpUrl }) {
  const createModel = (id) => ({
    provider: "openai-compatible",
    id,
    baseUrl: modelUrl,
    apiKeyEnv: "HOST_NAME",
  });
  const createAgent = (approval) => ({
    harness: "loop",
    // Each model's id is its choice of the option `model`.
    model: createModel("default"),
    models: { alternative: createModel("alternative") },
    collectDebounceMs: 150,
    mcpServers: { work: { url: mcpUrl, approval } },
  });
  const configs = {
    full: { unattended: createAgent("never"), supervised: createAgent("always") },
    reduced: { unattended: { ...createAgent("never"), maxSteps: 40 } },
  };
  for (const [name, agents] of Object.entries(configs))
    writeFileSync(join(directory, `${name}.json`), JSON.stringify({ agents, heartbeatMs: 1000 }));
}

/** Supervises one `midturn serve` process at a time. Each process sends its unique `name` as the model's API key. */
export class Host {
  /** Undefined while no process is listening. */
  url;
  name;
  failedCommitCount = 0;
  /** The last log lines of each process that exited unexpectedly. */
  unexpectedExits = [];
  /** Logged errors that no fault explains. */
  unexpectedErrors = [];
  #startCount = 0;
  #child;
  #exited;
  #isStopping = false;

  constructor({ label, directory, storeArgs, proxy, log }) {
    Object.assign(this, { label, directory, storeArgs, proxy, log });
  }

  get pid() {
    return this.#child.pid;
  }

  /** Resolves when the process is listening or has exited. */
  async start({ config = "full", leaseMs }) {
    this.name = `${this.label}${++this.#startCount}`;
    this.#isStopping = false;
    const args = ["serve", "--config", `${config}.json`, "--port", "0", ...this.storeArgs];
    if (leaseMs) args.push("--lease-ms", `${leaseMs}`);
    const child = spawn(process.execPath, [midturnPath, ...args], {
      cwd: this.directory,
      env: { HOME: this.directory, MIDTURN_TOKEN: token, HOST_NAME: this.name },
    });
    this.#child = child;

    let lastLines = [];
    createInterface(child.stderr).on("line", (line) => {
      lastLines = [...lastLines.slice(-20), line];
      if (line.includes("A commit failed")) this.failedCommitCount++;
      if (line.includes('"level":"error"') && !expectedErrorPattern.test(line))
        this.unexpectedErrors.push(`${this.name} logged ${line}`);
      this.log(`${this.name} ${line}`);
    });
    this.#exited = once(child, "close").then(([code]) => {
      this.url = undefined;
      if (!this.#isStopping || code)
        this.unexpectedExits.push(`${this.name} exited with ${code}: ${lastLines.join("\n")}`);
    });
    const [line] = (await Promise.race([once(createInterface(child.stdout), "line"), this.#exited])) ?? [];
    if (!this.#isStopping) this.url = line?.split(" ").at(-1);
  }

  sendSignal(signal) {
    this.#child.kill(signal);
  }

  /** Sends a terminating signal, and waits for the process to exit. */
  async stop(signal) {
    this.#isStopping = true;
    this.#child?.kill(signal);
    await this.#exited;
  }
}

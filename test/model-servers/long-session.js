// Runs one long session on `midturn serve` and llama-server, and checks the delivery of every message.
// Usage: node test/model-servers/long-session.js [--turns 2000] [--seed 1]
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { parseArgs } from "node:util";
import { createClient, MessageState, TurnEndReason } from "@midturn/sdk-client";
import { Host, token } from "../faults/host.js";
import { createRandom } from "../faults/random.js";
import { createMessage, findDeliveryViolations } from "./check-delivery.js";
import { startLlamaServer } from "./llama-server.js";
import { startRecordingProxy } from "./recording-proxy.js";

const sessionId = "long-session";
const scenarioTimeoutMs = 120_000;
/** The number of times that each scenario occurs in a round, which runs them in random order. */
const scenarioCounts = { sendOnly: 50, steer: 12, interrupt: 8, queue: 6, kill: 1 };

/** Sends messages to one session, and runs scenarios that each start and end with that session idle. */
class SessionDriver {
  messages = [];
  counts = { turns: 0, steers: 0, interrupts: 0, queued: 0, kills: 0 };
  turnDurationsMs = [];
  #turnStartTime;
  #deliveredCount = 0;
  #client;
  #session;
  #cursor = "";

  constructor({ host, proxy, random }) {
    Object.assign(this, { host, proxy, random });
  }

  async startHost() {
    await this.host.start({ config: "config" });
    if (!this.host.url) throw new Error(`The host did not start: ${this.host.unexpectedExits}`);
    this.#client = createClient({ url: this.host.url, token });
    this.#session = await this.#client.createSession({ id: sessionId });
  }

  async runScenario(name) {
    await this[name]();
    await this.#waitUntilIdle();
  }

  async sendOnly() {
    await this.#sendMessage({ mode: "queue" });
  }

  async steer() {
    const { release } = await this.#startHeldTurn();
    for (let count = this.random.drawInteger(1, 2); count > 0; count--)
      await this.#sendSteer(["next_step", "now"]);
    release();
  }

  async interrupt() {
    const { closed } = await this.#startHeldTurn();
    await this.#sendMessage({ mode: "interrupt" });
    this.counts.interrupts++;
    await closed;
  }

  async queue() {
    const { release } = await this.#startHeldTurn();
    for (let count = this.random.drawInteger(1, 2); count > 0; count--) await this.#sendQueued();
    release();
  }

  /** Kills the host while a steer and a queued message wait: during a response, or soon after its release. */
  async kill() {
    const { release } = await this.#startHeldTurn();
    await this.#sendSteer(["next_step"]);
    await this.#sendQueued();
    if (this.random.drawBoolean(0.5)) {
      release();
      await setTimeout(this.random.drawInteger(0, 50));
    }
    await this.host.stop("SIGKILL");
    this.counts.kills++;
    await this.startHost();
  }

  async readTranscript() {
    const transcript = [];
    let pageToken;
    do {
      const page = await this.#session.get({ pageSize: 200, pageToken });
      transcript.unshift(...page.transcript);
      pageToken = page.nextPageToken;
    } while (pageToken);
    return transcript;
  }

  async #sendMessage(options) {
    const message = createMessage(this.messages.length, "x".repeat(this.random.drawInteger(5, 60)));
    this.messages.push(message);
    await this.#session.send(message.text, { id: message.id, ...options }).acknowledged();
  }

  async #sendSteer(timings) {
    await this.#sendMessage({ mode: "steer", timing: this.random.pickItem(timings) });
    this.counts.steers++;
  }

  async #sendQueued() {
    await this.#sendMessage({ mode: "queue" });
    this.counts.queued++;
  }

  /** Starts a turn, and waits until the proxy holds its first response, which can be a summary. */
  async #startHeldTurn() {
    const responsePaused = this.proxy.holdNextResponse(
      this.random.pickItem(["beforeFirstToken", "afterFirstToken"]),
    );
    await this.sendOnly();
    return responsePaused;
  }

  /** Reads the session's events until no turn runs and every message is DELIVERED. It releases no message. */
  async #waitUntilIdle() {
    for await (const frame of this.#client.streamSessions([{ sessionId, cursor: this.#cursor }])) {
      if (frame.error) throw new Error(`The session's stream failed: ${frame.error.reason}`);
      for (const event of frame.events) this.#recordEvent(event);
      this.#cursor = frame.cursor || this.#cursor;
      if (this.#turnStartTime === undefined && this.#deliveredCount >= this.messages.length) return;
    }
    throw new Error("The session's stream ended while a turn was running.");
  }

  #recordEvent({ time, event: { case: kind, value } }) {
    if (kind === "turnStarted") this.#turnStartTime = time;
    if (kind === "turnEnded") {
      if (value.failure)
        throw new Error(`A turn ended ${TurnEndReason[value.reason]}: ${value.failure.message}`);
      this.turnDurationsMs.push(time - this.#turnStartTime);
      this.#turnStartTime = undefined;
      this.counts.turns++;
    }
    if (kind !== "queueStatus") return;
    const { id, state, reason } = value.message;
    if (state === MessageState.DELIVERED) this.#deliveredCount++;
    if ([MessageState.HELD, MessageState.FAILED, MessageState.UNCONFIRMED].includes(state))
      throw new Error(`Message ${id} is ${MessageState[state]} with the reason ${reason}.`);
  }
}

const getMedian = (values) => Math.round(values.toSorted((left, right) => left - right)[values.length >> 1]);

async function rejectAfterTimeout(description, signal) {
  await setTimeout(scenarioTimeoutMs, undefined, { signal });
  throw new Error(`${description} did not finish in ${scenarioTimeoutMs} ms.`);
}

async function runLongSession({ turnCount, seed }) {
  await using resources = new AsyncDisposableStack();
  const directory = resources.adopt(mkdtempSync(join(tmpdir(), "midturn-long-session-")), (path) =>
    rmSync(path, { recursive: true }),
  );
  const server = resources.adopt(await startLlamaServer(), ({ close }) => close());
  const proxy = resources.adopt(await startRecordingProxy(server.url), ({ close }) => close());
  const model = { provider: "openai-compatible", id: "tiny", baseUrl: `${proxy.url}/v1` };
  writeFileSync(
    join(directory, "config.json"),
    JSON.stringify({ agents: { main: { harness: "loop", model } } }),
  );
  const host = new Host({ label: "host", directory, storeArgs: [], log() {} });
  resources.defer(() => host.stop("SIGKILL"));

  const startTime = performance.now();
  const random = createRandom(seed);
  const driver = new SessionDriver({ host, proxy, random });
  await driver.startHost();
  const round = Object.entries(scenarioCounts).flatMap(([name, count]) => Array(count).fill(name));
  const scenarios = [];
  while (driver.counts.turns < turnCount) {
    if (scenarios.length === 0) scenarios.push(...random.shuffle(round));
    const name = scenarios.pop();
    const timeoutController = new AbortController();
    const timeout = rejectAfterTimeout(
      `The scenario ${name} after turn ${driver.counts.turns}`,
      timeoutController.signal,
    );
    await Promise.race([driver.runScenario(name), timeout]).finally(() => timeoutController.abort());
  }

  const { messages, counts, turnDurationsMs } = driver;
  const transcript = await driver.readTranscript();
  return {
    seed,
    messages: messages.length,
    ...counts,
    compactions: transcript.filter(({ entry }) => entry.case === "contextCompacted").length,
    requests: proxy.requests.length,
    rejectedRequests: proxy.requests.filter(({ error }) => error).length,
    seconds: Math.round((performance.now() - startTime) / 1000),
    medianTurnMs: {
      first100: getMedian(turnDurationsMs.slice(0, 100)),
      last100: getMedian(turnDurationsMs.slice(-100)),
    },
    violations: [
      ...findDeliveryViolations({ messages, transcript, requests: proxy.requests }),
      ...host.unexpectedExits,
      ...host.unexpectedErrors,
    ],
  };
}

const { values } = parseArgs({
  options: { turns: { type: "string", default: "2000" }, seed: { type: "string", default: "1" } },
});
if (!/^[1-9]\d*$/.test(values.turns))
  throw new Error(`--turns must be a positive integer, but is ${values.turns}.`);
const report = await runLongSession({ turnCount: Number(values.turns), seed: values.seed });
console.log(JSON.stringify(report, undefined, 2));
process.exitCode = report.violations.length > 0 ? 1 : 0;

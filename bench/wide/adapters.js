import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { createClient } from "@midturn/sdk-client";
import { createHarnessTarget } from "../../packages/cli/dist/certify/harness-target.js";
import { harnessSetups } from "../../packages/cli/dist/certify/harnesses.js";
import { findFreePort } from "../../test/testing/free-port.js";
import { createTempDirectory, token } from "../fixtures/host.js";
import { createRange, mapConcurrently, measureDuration, waitForSnapshot } from "../fixtures/measure.js";
import { formatDelta, getExpectedAnswer } from "../fixtures/script.js";
import { formatNumber, formatTable } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";
import { generateText } from "./inputs.js";

const longAnswerDeltaCount = 5000;

/** Starts `midturn serve` as `midturn certify` does: an empty environment, a fresh home directory and a dummy key. */
async function startAdapterHost(name, provider) {
  const setup = harnessSetups[name];
  const environment = {
    MIDTURN_DATA: createTempDirectory(),
    MIDTURN_PORT: String(await findFreePort()),
    MIDTURN_TOKEN: token,
    MIDTURN_MODEL_URL: provider.modelUrl,
    MIDTURN_MCP_URL: provider.mcpUrl,
  };
  const { command, env } = createHarnessTarget(name, setup, setup.formats[0]).command(environment);
  const profilerFlags = process.env.PROFILE ? ["--cpu-prof", `--cpu-prof-dir=${process.env.PROFILE}`] : [];
  const options = { env: { ...env, ...environment }, detached: true, stdio: ["ignore", "pipe", "ignore"] };
  const child = spawn(command[0], [...profilerFlags, ...command.slice(1)], options);
  const exited = once(child, "exit");
  const url = /http:\S+/.exec(await Promise.race([once(child.stdout, "data"), exited]))?.[0];
  assert(url, `The host of ${name} did not start.`);
  return {
    client: createClient({ url, token }),
    async stop() {
      // Signal the process group, which includes any worker process.
      process.kill(-child.pid);
      await exited;
    },
  };
}

async function measureConversation(client, model) {
  const session = await client.createSession();
  const unsubscribe = session.view.subscribe(() => {});

  /** Runs one turn. Returns the latency until the provider receives `text`, and the result of `respond`. */
  async function runTurn(text, answer, respond) {
    const sentAt = performance.now();
    const message = session.send(text, { mode: "queue" });
    const request = await model.nextRequest();
    assert(
      request.items.some((item) => item.text?.includes(text)),
      "The request lacks the message.",
    );
    const ms = await respond(request, message);
    assert.equal((await message.answer()).trim(), answer.trim());
    return { toProvider: request.arrivedAt - sentAt, ms };
  }

  const runShortTurn = (text) =>
    runTurn(text, "One moment", async (request) => {
      const waitForText = (expectedText) =>
        waitForSnapshot(session.view, ({ turn }) => turn?.step?.parts[0]?.part.value === expectedText);
      request.text("One");
      await waitForText("One");
      const ms = await measureDuration(() =>
        Promise.all([waitForText("One moment"), request.text(" moment")]),
      );
      request.finish();
      return ms;
    });

  async function respondWithToolCall(request) {
    const toolCall = request.toolCall();
    const start = performance.now();
    request.finish();
    const nextRequest = await model.nextRequest();
    assert.equal(toolCall.executions, 1);
    nextRequest.reply("Done");
    return nextRequest.arrivedAt - start;
  }

  const stopApproving = session.view.onEvent(({ event }) => {
    if (event.case === "approvalRequested") void session.answerApproval(event.value.id, true);
  });
  model.autoRelease("12 tickets");
  const firstTurn = await runShortTurn(`Begin. ${model.marker}`);
  const laterTurns = await mapConcurrently(7, 1, (index) => runShortTurn(`Question ${index}.`));
  const toolTurns = await mapConcurrently(3, 1, (index) =>
    runTurn(`Use the tool, ${index}.`, "Done", respondWithToolCall),
  );
  const longAnswerTurn = await runTurn(
    "At length, please.",
    getExpectedAnswer(longAnswerDeltaCount),
    (request, message) =>
      measureDuration(() => {
        for (const index of createRange(longAnswerDeltaCount)) request.text(formatDelta(index));
        request.finish();
        return message.answer();
      }),
  );
  const largeInputTurn = await runShortTurn(generateText(100_000));
  stopApproving();
  unsubscribe();
  const computeFieldMedian = (turns, field) => computeMedian(turns.map((sample) => sample[field]));
  return [
    firstTurn.toProvider,
    computeFieldMedian(laterTurns, "toProvider"),
    largeInputTurn.toProvider,
    computeFieldMedian(laterTurns, "ms"),
    longAnswerTurn.ms,
    computeFieldMedian(toolTurns, "ms"),
  ];
}

/** Measures every adapter, or the subset in `ADAPTERS`, such as `ADAPTERS=pi,codex`. */
export async function measureAdapters() {
  const rows = [];
  for (const name of process.env.ADAPTERS?.split(",") ?? Object.keys(harnessSetups)) {
    const { isSideRequest } = harnessSetups[name].options ?? {};
    const provider = await createScriptedProvider({
      timeoutMs: 60_000,
      isSideRequest: (request) => request.tools.length === 0 || isSideRequest?.(request),
    });
    let host;
    const startupMs = await measureDuration(async () => (host = await startAdapterHost(name, provider)));
    try {
      rows.push([
        `\`${name}\``,
        ...[startupMs, ...(await measureConversation(host.client, provider.route()))].map(formatNumber),
      ]);
    } catch (cause) {
      throw new Error(`${name} failed.`, { cause });
    } finally {
      await host.stop();
      await provider.close();
    }
  }
  const columnNames = [
    "Start",
    "First send",
    "Later send",
    "100 kB send",
    "One delta",
    `${formatNumber(longAnswerDeltaCount)} deltas`,
    "Tool call",
  ];
  return formatTable([["Harness, ms", ...columnNames], ...rows]);
}

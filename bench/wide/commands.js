import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { statSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { text as readText } from "node:stream/consumers";
import { fileURLToPath } from "node:url";
import { createTempDirectory, startHost, token } from "../fixtures/host.js";
import { mapConcurrently, measureDuration } from "../fixtures/measure.js";
import { encodeScript, getExpectedAnswer } from "../fixtures/script.js";
import { createSessionWithHistory } from "../fixtures/sessions.js";
import { formatNumber, formatTable } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";
import { inputs } from "./inputs.js";

const midturnPath = fileURLToPath(new URL("../../packages/cli/bin/midturn.js", import.meta.url));
const countOccurrences = (text, substring) => text.split(substring).length - 1;

async function measureWithInput({ text, file, count, deltas }) {
  const host = await startHost();
  await mapConcurrently(count - 1, 16, () => host.client.createSession());
  await createSessionWithHistory(host, "history", count);
  const [dataDirectory, directory] = [dirname(host.location), createTempDirectory()];
  writeFileSync(join(directory, "file.bin"), file);
  const options = {
    cwd: directory,
    env: { HOME: createTempDirectory(), MIDTURN_URL: host.url, MIDTURN_TOKEN: token },
  };

  async function runNode(args, input) {
    const child = spawn(process.execPath, args, options);
    child.stdin.end(input);
    const [stdoutText, stderrText, [code]] = await Promise.all([
      readText(child.stdout),
      readText(child.stderr),
      once(child, "exit"),
    ]);
    assert.equal(code, 0, stderrText);
    return stdoutText;
  }
  const runMidturn = (commandLine, input) => runNode([midturnPath, ...commandLine.split(" ")], input);
  const lineCount = Math.min(count, 200);

  const commands = {
    "Node alone": () => runNode(["--eval", "0"]),
    "`--help`": async () => assert.match(await runMidturn("--help"), /serve/),
    "`sessions`": async () => assert.match(await runMidturn("sessions"), /history/),
    "`sessions --json`": async () =>
      assert.equal(JSON.parse(await runMidturn("sessions --json")).length, count),
    "`tail --no-follow`": async () =>
      assert.equal(
        countOccurrences(await runMidturn("tail history --no-follow"), encodeScript({ deltas: 10 })),
        count,
      ),
    "`tail --no-follow --json`": async () =>
      assert.equal(
        countOccurrences(await runMidturn("tail history --no-follow --json"), '"turnEnded"'),
        count,
      ),
    "`send`, text": async () =>
      assert.equal((await runMidturn("send", encodeScript({ text }))).trim(), getExpectedAnswer(1).trim()),
    "`send`, file": async () =>
      assert.equal(
        (await runMidturn("send --attach file.bin", encodeScript())).trim(),
        getExpectedAnswer(1).trim(),
      ),
    "`send`, answer": async () =>
      assert.equal(
        (await runMidturn("send", encodeScript({ deltas }))).trim(),
        getExpectedAnswer(deltas).trim(),
      ),
    "`chat`, piped": async () =>
      assert.equal(
        countOccurrences(
          await runMidturn("chat --mode queue", `${encodeScript()}\n`.repeat(lineCount)),
          getExpectedAnswer(1).trimEnd(),
        ),
        lineCount,
      ),
    "`export`": async (round) => {
      await runMidturn(`export ${round}.export --data ${dataDirectory}`);
      assert(statSync(join(directory, `${round}.export`)).size > file.length);
    },
    "`import`": (round) => runMidturn(`import ${round}.export --data ${round}`),
    "`serve`, until it listens": async (round) => {
      const child = spawn(
        process.execPath,
        [midturnPath, "serve", "--data", `${round}`, "--port", "0"],
        options,
      );
      const exited = once(child, "exit");
      assert.match(String(await Promise.race([once(child.stdout, "data"), exited])), /listening/);
      child.kill("SIGKILL");
      await exited;
    },
  };
  const times = {};
  for (const [label, command] of Object.entries(commands))
    times[label] = computeMedian(
      await mapConcurrently(3, 1, (round) => measureDuration(() => command(round))),
    );
  await host.stop();
  return times;
}

export async function measureCommands() {
  const [small, large] = [await measureWithInput(inputs.small), await measureWithInput(inputs.large)];
  return formatTable([
    ["Command, ms", "Small", "Large"],
    ...Object.keys(small).map((label) => [label, formatNumber(small[label]), formatNumber(large[label])]),
  ]);
}

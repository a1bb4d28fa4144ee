import { spawnSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test } from "vitest";
import { certifyClient, listClientCases } from "../packages/conformance/src/client/index.js";
import { renderFailure } from "../packages/conformance/src/reports/index.js";
import { getRequirement, requirements } from "../packages/conformance/src/requirements/index.js";
import { faults } from "./testing/client-faults.js";
import { createTemporaryDirectory, runMidturn } from "./testing/serve.js";

const resolvePath = (path) => fileURLToPath(new URL(path, import.meta.url));
const exampleCommand = [process.execPath, resolvePath("../examples/client-adapter/main.js")];
const createVariantCommand = (name) => [process.execPath, resolvePath("testing/client-variant.js"), name];
const createScriptCommand = (source) => [process.execPath, "-e", source];
const filterCases = ({ cases }, outcome) => cases.filter((caseResult) => caseResult.outcome === outcome);
const renderFailures = (result) =>
  filterCases(result, "failed").map((caseResult) => renderFailure(caseResult));
const runCertifyClient = (args, cwd = undefined) => runMidturn(["certify-client", ...args], { cwd }).exited;
const longTimeout = { timeout: 180_000 };

describe("the cases", () => {
  const coveredRequirementIds = new Set(listClientCases().flatMap((caseResult) => caseResult.requirements));
  const clientRequirementIds = requirements.filter(({ subject }) => subject === "client").map(({ id }) => id);

  test("cover every client requirement and no other id", () => {
    expect(coveredRequirementIds).toEqual(new Set(clientRequirementIds));
  });

  test("have unique ids", () => {
    const ids = listClientCases().map(({ id }) => id);
    expect([...new Set(ids)]).toEqual(ids);
  });

  test("have a faulty client for every client requirement", () => {
    expect(new Set(Object.values(faults).map(({ expectedFailure }) => expectedFailure[1]))).toEqual(
      new Set(clientRequirementIds),
    );
  });
});

describe("sdk-client", longTimeout, () => {
  test("is certified by `midturn certify-client`, which writes every report format", async () => {
    const directory = createTemporaryDirectory();
    const reportArgs = ["--json", "r.json", "--junit", "r.xml", "--html", "new/r.html", "--badge", "r.svg"];
    const { code, stdout, stderr } = await runCertifyClient(
      [...reportArgs, "--", ...exampleCommand],
      directory,
    );
    expect(stdout).toMatch(
      new RegExp(`^Midturn.* ${listClientCases().length} passed .*Certified: client\n$`, "s"),
    );
    const progressLinePattern = /^\[[^\]]+\] \d+\/\d+ .*\n/gm;
    expect({ code, stderr: stderr.replace(progressLinePattern, "") }).toEqual({ code: 0, stderr: "" });
    for (const name of ["r.json", "r.xml", "new/r.html", "r.svg"]) {
      expect(readFileSync(join(directory, name), "utf8")).toContain("@midturn/sdk-client 0.");
    }
  });

  test.each([
    ["connect-json", "application/json"],
    ["grpc-web", "application/grpc-web+proto"],
    ["grpc", "application/grpc+proto"],
  ])("recovers from faults and ignores unknown data over %s", async (name, type) => {
    const select = ["unknown", "retry", "reconnect", "refusal/send"];
    const result = await certifyClient({ command: createVariantCommand(name), select, concurrency: 3 });
    expect(renderFailures(result)).toEqual([]);
    expect(filterCases(result, "passed")).toHaveLength(listClientCases(select).length);
    expect(result.settings).toEqual({ "content type": type });
  });

  test("can track a message with StreamTurn", async () => {
    const result = await certifyClient({
      command: createVariantCommand("stream-turn"),
      select: ["delivery"],
      concurrency: 2,
    });
    expect(renderFailures(result)).toEqual([]);
    expect(filterCases(result, "passed")).toHaveLength(4);
    expect(
      filterCases(result, "passed")[0]
        .timeline.map(({ summary }) => summary)
        .join(),
    ).toContain("streamTurn");
  });

  test("is certified with only the send command, with the other cases not applicable", async () => {
    const result = await certifyClient({ command: createVariantCommand("send-only"), concurrency: 3 });
    expect(renderFailures(result)).toEqual([]);
    expect(result.certified).toBe(true);
    expect(result.cases.find(({ id }) => id === "view/gap")).toMatchObject({
      outcome: "not_applicable",
      reason: "The adapter has no watch command.",
    });
  });

  test("runs in a new process for each case if the adapter has no disconnect command", async () => {
    const result = await certifyClient({
      command: createVariantCommand("one-client-each"),
      select: ["retry/lost-*"],
      concurrency: 1,
    });
    const printedReady = filterCases(result, "passed").map(({ timeline }) =>
      timeline.some(({ summary }) => summary.includes("ready")),
    );
    expect(printedReady).toEqual([true, true]);
  });

  test("passes with unescaped U+2028 and U+2029 in a reply line", async () => {
    const result = await certifyClient({
      command: createVariantCommand("line-separators"),
      select: ["ids/edits"],
    });
    expect(result.error).toBeUndefined();
    expect(filterCases(result, "passed")).toHaveLength(1);
  });
});

test("the example adapter reads a command that contains unescaped U+2028 and U+2029", () => {
  const command = { id: 1, command: "connect", url: "http://127.0.0.1:1", http2Url: "a\u2028b\u2029c" };
  const input = `${JSON.stringify(command)}\n`;
  const { stdout, status } = spawnSync(exampleCommand[0], exampleCommand.slice(1), {
    input,
    encoding: "utf8",
  });
  expect([status, stdout.split("\n")[1]]).toEqual([0, '{"id":1}']);
});

describe.concurrent("a client fails if it", longTimeout, () => {
  test.for(Object.entries(faults))("%s", async ([name, { expectedFailure, timesOut }], { expect }) => {
    const [id, requirement, expectedText] = expectedFailure;
    const result = await certifyClient({
      command: createVariantCommand(name),
      select: [id],
      timeoutMs: timesOut && 4_000,
    });
    const { outcome, failure, advisory = false } = result.cases.find((caseResult) => caseResult.id === id);
    expect(outcome).toBe("failed");
    expect(`${failure.expected}\n${failure.actual}`).toMatch(expectedText);
    expect(failure.requirements).toContain(requirement);
    expect(advisory).toBe(getRequirement(requirement).level === "SHOULD");
  });
});

describe.concurrent("a broken adapter", longTimeout, () => {
  const printReadySource = `console.log('{"ready":{"name":"broken","version":"1","commands":["send","watch"]}}');`;
  const createConnectedAdapter = (handlerSource) =>
    createScriptCommand(`${printReadySource} require("readline").createInterface(process.stdin).on("line", (line) => {
      const { id, command } = JSON.parse(line);
      if (command === "connect") console.log(JSON.stringify({ id })); else { ${handlerSource} }
    })`);

  test.for([
    ["is missing", ["no-such-adapter"], /could not be started.*ENOENT/],
    [
      "exits",
      createScriptCommand("console.error('no licence'); process.exit(3)"),
      /exited with code 3.*no licence/s,
    ],
    [
      "prints a banner",
      createScriptCommand("console.log('Starting up'); process.stdin.resume()"),
      /invalid line.*Starting up/,
    ],
    [
      "supports no command",
      createScriptCommand(`${printReadySource.replace('"send","watch"', "")} process.stdin.resume()`),
      /must include "send" or "watch"/,
    ],
  ])("aborts the run if it %s", async ([, command, expectedText], { expect }) => {
    const result = await certifyClient({ command });
    expect(result).toMatchObject({ certified: false, error: expect.stringMatching(expectedText) });
    expect(filterCases(result, "not_run")).toEqual(result.cases);
  });

  test.for([
    ["crashes", "throw new Error('out of memory')", /exited with code 1.*out of memory/s],
    ["prints an unknown line type", "console.log('[1,2]')", /object with "ready", "id" or "view".*\[1,2\]/],
    ["replies twice", "console.log(JSON.stringify({ id: id - 1 }))", /no pending command/],
    ["prints a malformed view", `console.log('{"view":{"queue":3}}')`, /invalid line.*queue/],
    [
      "prints unbounded output",
      "setInterval(() => process.stdout.write('x'.repeat(1e6)))",
      /more than 8 MiB/,
    ],
  ])(
    "fails its case with no requirement id if it %s",
    async ([, handlerSource, expectedText], { expect }) => {
      const result = await certifyClient({
        command: createConnectedAdapter(handlerSource),
        select: ["retry/lost-reply"],
      });
      expect(filterCases(result, "failed")).toMatchObject([
        { failure: { requirements: [], actual: expect.stringMatching(expectedText) } },
      ]);
    },
  );

  test("that hangs aborts the run after 12 timeouts", async ({ expect }) => {
    const result = await certifyClient({ command: createConnectedAdapter(""), timeoutMs: 1_000 });
    expect(result.levels).toMatchObject([{ status: "failed" }]);
    expect(filterCases(result, "not_run").at(-1).reason).toBe("12 earlier cases timed out.");
  });
});

describe("midturn certify-client", longTimeout, () => {
  const isAlive = (pid) => /^[^Z\s]/.test(`${spawnSync("ps", ["-o", "stat=", "-p", pid]).stdout}`);
  const signalIgnoringCommand = ["sh", "-c", "trap '' TERM INT; sleep 600 & echo $$ $! > pids; wait"];
  const readPids = (directory) => readFileSync(join(directory, "pids"), "utf8").match(/\d+/g);

  test("reports an adapter that prints no ready line, and kills its process group", async () => {
    const directory = createTemporaryDirectory();
    const { code, stdout } = await runCertifyClient(
      ["--start-timeout", "1500", "--", ...signalIgnoringCommand],
      directory,
    );
    expect(stdout).toContain('Could not run: The adapter printed no "ready" line within 1500 ms.');
    expect(code).toBe(2);
    await expect.poll(() => readPids(directory).map(isAlive)).toEqual([false, false]);
  });

  test("kills the adapter's process group on SIGINT", async () => {
    const directory = createTemporaryDirectory();
    const command = runMidturn(["certify-client", "--", ...signalIgnoringCommand], { cwd: directory });
    await expect.poll(() => readPids(directory).map(isAlive), { timeout: 30_000 }).toEqual([true, true]);
    await command.kill("SIGINT");
    await expect.poll(() => readPids(directory).map(isAlive)).toEqual([false, false]);
  });

  test("--fail-fast exits with 1 at the first failure, and prints a rerun command", async () => {
    const faultyCommand = createVariantCommand("retries with a new id");
    const { code, stdout } = await runCertifyClient([
      "--fail-fast",
      "--concurrency",
      "1",
      "--select",
      "retry/lost-*",
      "--",
      ...faultyCommand,
    ]);
    expect(code).toBe(1);
    expect(stdout).toMatch(/FAILED retry\/lost-request\n {2}CLIENT-2 +A client MUST retry/);
    expect(stdout).toContain("An earlier case failed (--fail-fast).\n    retry/lost-reply");
    expect(stdout).toMatch(
      /midturn certify-client --select retry\/lost-request -- .* 'retries with a new id'\n/,
    );
  });

  test("exits with 0 for a known failure without certifying, and with 1 for a stale entry", async () => {
    const directory = createTemporaryDirectory();
    writeFileSync(join(directory, "known"), "\ufeff# Not yet\r\nretry/lost-reply\r\n");
    const args = ["--known-failing", "known", "--select", "retry/lost-reply", "--"];
    const [knownFailureResult, staleEntryResult] = await Promise.all([
      runCertifyClient([...args, ...createVariantCommand("retries with a new id")], directory),
      runCertifyClient([...args, ...exampleCommand], directory),
    ]);
    expect(knownFailureResult).toMatchObject({
      code: 0,
      stdout: expect.stringMatching(/FAILED \(KNOWN\).*Not certified/s),
    });
    expect(staleEntryResult).toMatchObject({ code: 1, stdout: expect.stringContaining("Remove the entry") });
  });

  test("writes the other reports when one can't be written", async () => {
    const directory = createTemporaryDirectory();
    const args = ["--select", "ids/edits", "--json", ".", "--html", "r.html", "--", ...exampleCommand];
    const { code, stdout, stderr } = await runCertifyClient(args, directory);
    expect(stderr).toMatch(/^midturn: Could not write --json \.: .*$/m);
    expect(stdout).toContain("1 passed");
    expect(existsSync(join(directory, "r.html"))).toBe(true);
    expect(code).toBe(2);
  });

  test("lists cases without an adapter", async () => {
    const { code, stdout } = await runCertifyClient([
      "--list",
      "--select",
      "stop/*",
      "--select",
      "!stop/retry-*",
    ]);
    expect(stdout).toMatch(/^stop\/names-the-turn +CLIENT-7\nstop\/while-the-view-lags +CLIENT-7\n$/);
    expect(code).toBe(0);
  });

  test.each([
    [[], "Missing the adapter's command"],
    [["--no-such-option"], "unknown option"],
    [["--timeout", "soon", "--", "true"], "Expected an integer"],
    [["--select", "stpo/*", "--", "true"], 'No case matches "stpo/*"'],
    [["--known-failing", "no-such-file", "--", "true"], "no-such-file"],
  ])("exits 2 for %j", async (args, expectedText) => {
    expect(await runCertifyClient(args)).toEqual({
      code: 2,
      stdout: "",
      stderr: expect.stringContaining(expectedText),
    });
  });
});

import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { connect } from "node:net";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { describe, expect, test, vi } from "vitest";
import { createTemporaryDirectory, runMidturn } from "./testing/serve.js";

const longTimeout = { timeout: 600_000 };
const minimalHostPath = fileURLToPath(new URL("../examples/minimal-host/main.js", import.meta.url));

async function runCertify(...args) {
  const file = join(createTemporaryDirectory(), "result.json");
  const exit = await runMidturn(["certify", "--json", file, ...args]).exited;
  const result = JSON.parse(readFileSync(file, "utf8"));
  const filterCases = (outcome) => result.cases.filter((caseResult) => caseResult.outcome === outcome);
  const levels = Object.fromEntries(result.levels.map(({ level, status }) => [level, status]));
  return { ...exit, result, filterCases, levels };
}

/** Builds a command that runs `source`, with `ready(server)` and `host` (the minimal host's path) in scope. */
function createScriptCommand(source) {
  const preamble = `
    const http = require("node:http"), host = ${JSON.stringify(minimalHostPath)};
    const ready = (server) => server.listen(0, "127.0.0.1", () =>
      console.log("midturn listening on http://127.0.0.1:" + server.address().port));`;
  return ["--", process.execPath, "-e", preamble + source];
}

/** Builds a command for the minimal host that transforms each model request body with `change`. */
function createRewritingHostCommand(change) {
  return createScriptCommand(`
    const realFetch = fetch;
    globalThis.fetch = (url, init) => realFetch(url, { ...init, body: JSON.stringify((${change})(JSON.parse(init.body))) });
    import(host);`);
}

const hostWithoutHistoryArgs = createRewritingHostCommand(
  "(body) => ({ ...body, messages: body.messages.slice(-1) })",
);

test("the loop harness is certified at every level", longTimeout, async () => {
  const { code, filterCases, levels, stdout, result } = await runCertify("--harness", "loop");
  expect(result.features).toEqual([
    "compaction",
    "rewind",
    "history_import",
    "context_messages",
    "collect",
    "message_options",
    "input_requests",
  ]);
  expect(filterCases("not_applicable").filter(({ id }) => /^(response|compaction)\//.test(id))).toEqual([]);
  expect(filterCases("failed").map(({ id, failure }) => ({ id, ...failure }))).toEqual([]);
  // An agent in a config file has no tool that can request a turn. The faulty hosts' tests run those cases.
  expect(filterCases("not_run").filter(({ id }) => !id.startsWith("agent-turn/"))).toEqual([]);
  expect(filterCases("passed").length).toBeGreaterThan(250);
  expect(levels).toEqual({
    core: "certified",
    steering: "certified",
    durable: "certified",
    full: "certified",
  });
  expect(stdout).toContain("Certified: full");
  expect(code).toBe(0);
});

test("a run with --select passes, but certifies no level", longTimeout, async () => {
  const { code, result, filterCases } = await runCertify(
    "--select",
    "event/a-plain-turn",
    ...createScriptCommand("import(host)"),
  );
  expect(filterCases("passed").map(({ id }) => id)).toEqual(["event/a-plain-turn"]);
  expect([code, result.certified, result.narrowed]).toEqual([0, false, true]);
});

describe("a faulty host", longTimeout, () => {
  const selectArgs = ["--select", "deliver/history-grows-turn-by-turn"];

  test("is reported with the requirement, the timeline and a rerun command without credentials", async () => {
    const credentialArgs = ["--token", "secret-token", "--header", "X-Team: secret-header"];
    const { code, result, filterCases, stdout } = await runCertify(
      ...selectArgs,
      ...credentialArgs,
      ...hostWithoutHistoryArgs,
    );
    const [{ failure, timeline }] = filterCases("failed");
    expect(failure.requirements).toContain("DELIVER-6");
    expect(failure.rerun).toMatch(
      /^midturn certify --select deliver\/\S+ --header 'X-Team: '"\$HEADER_X_TEAM" -- /,
    );
    expect(new Set(timeline.map(({ lane }) => lane))).toEqual(new Set(["call", "event", "model"]));
    expect(stdout + JSON.stringify(result)).not.toContain("secret-");
    expect(code).toBe(1);
  });

  test("stops the run with --fail-fast", async () => {
    const { code, filterCases } = await runCertify(
      "--fail-fast",
      "--concurrency",
      "1",
      "--select",
      "order",
      ...hostWithoutHistoryArgs,
    );
    expect(filterCases("failed")).toHaveLength(1);
    expect(filterCases("not_run").some(({ reason }) => reason.includes("--fail-fast"))).toBe(true);
    expect(code).toBe(1);
  });

  test("passes with a known failure, and fails once the entry is stale", async () => {
    const file = join(createTemporaryDirectory(), "known.txt");
    writeFileSync(file, "\uFEFF# Until history is kept\r\ndeliver/history-grows-*\r\n");
    const knownFailureRun = await runCertify(
      ...selectArgs,
      "--known-failing",
      file,
      ...hostWithoutHistoryArgs,
    );
    expect([
      knownFailureRun.code,
      knownFailureRun.result.certified,
      knownFailureRun.filterCases("failed")[0].knownFailing,
    ]).toEqual([0, false, true]);

    const staleEntryRun = await runCertify(
      ...selectArgs,
      "--known-failing",
      file,
      ...createScriptCommand("import(host)"),
    );
    expect(staleEntryRun.filterCases("failed").map(({ id }) => id)).toEqual([
      "known-failing/deliver/history-grows-*",
    ]);
    expect(staleEntryRun.code).toBe(1);
  });

  test("that fails a --random run gets a shrunk --sequence that reproduces the failure", async () => {
    const { filterCases } = await runCertify("--random", "1", "--seed", "1", ...hostWithoutHistoryArgs);
    const [, sequence] = /--sequence '([^']+)'/.exec(filterCases("failed")[0].failure.rerun);
    expect(sequence.split(" ").length).toBeLessThanOrEqual(4);
    expect((await runCertify("--sequence", sequence, ...hostWithoutHistoryArgs)).code).toBe(1);
  });
});

describe("a host that cannot be tested", longTimeout, () => {
  test.each([
    ["does not exist", ["--", "no-such-command-here"], /could not be started/],
    [
      "exits",
      createScriptCommand('console.error("no model"); process.exit(3)'),
      /code 3 before it was ready.*no model/s,
    ],
    [
      "is never ready",
      ["--start-timeout", "300", ...createScriptCommand("setInterval(() => {}, 1000)")],
      /printed no "midturn listening/,
    ],
    [
      "never responds",
      ["--timeout", "300", ...createScriptCommand("ready(http.createServer(() => {}))")],
      /did not answer GetCapabilities/,
    ],
    [
      "sends an invalid response",
      createScriptCommand('ready(http.createServer((_, response) => response.end("<html>")))'),
      /GetCapabilities failed/,
    ],
    [
      "calls a different model",
      createScriptCommand(
        'globalThis.fetch = async () => (console.error("no key"), new Response("", { status: 400 })); import(host)',
      ),
      /no model request.*standard error ends:.*no key/s,
    ],
  ])("because it %s causes exit code 2", async (_, args, error) => {
    const { code, result, filterCases } = await runCertify(...args);
    expect(result.error).toMatch(error);
    expect([code, result.certified, filterCases("passed").length]).toEqual([2, false, 0]);
  });

  test.each([
    ["dies", 'console.error("out of memory"); process.exit(9)', /exited with code 9.*out of memory/s],
    ["hangs", "Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0)", /stopped answering/],
  ])("because it %s during the run aborts the run", async (_, fault, error) => {
    const command = createRewritingHostCommand(
      `(body) => { if (JSON.stringify(body).includes("ref_M1_")) { ${fault} } return body }`,
    );
    const { code, result, filterCases } = await runCertify("--timeout", "5000", ...command);
    expect(result.error).toMatch(error);
    expect(filterCases("not_run").length).toBeGreaterThan(100);
    expect(code).toBe(1);
  });
});

test.each(["SIGINT", "the end"])("no process is left behind after %s", longTimeout, async (exitCause) => {
  const portFile = join(createTemporaryDirectory(), "port");
  const grandchildSource = `process.on("SIGTERM", () => {});
    const server = require("node:net").createServer().listen(0, "127.0.0.1", () =>
      require("node:fs").writeFileSync(${JSON.stringify(portFile)}, "" + server.address().port));`;
  const run = runMidturn([
    "certify",
    ...createScriptCommand(`
      require("node:child_process").spawn(process.execPath, ["-e", ${JSON.stringify(grandchildSource)}], { stdio: "ignore" });
      setInterval(() => require("node:fs").existsSync(${JSON.stringify(`${portFile}.end`)}) && process.exit(1), 20);`),
  ]);
  const port = await vi.waitUntil(() => Number(readFileSync(portFile, { encoding: "utf8", flag: "a+" })), {
    timeout: 120_000,
  });
  const socket = connect(port, "127.0.0.1").resume();
  const closed = new Promise((resolve) => socket.on("error", () => {}).on("close", resolve));
  await once(socket, "connect");

  if (exitCause === "SIGINT") run.kill(exitCause);
  else writeFileSync(`${portFile}.end`, "");
  await Promise.all([run.exited, closed]);
  await expect(once(connect(port, "127.0.0.1"), "connect")).rejects.toThrow(/ECONNRE/);
});

test.each([
  [[], "Name one host"],
  [["--harness", "nothing"], "Allowed choices"],
  [["--url", "http://127.0.0.1:1"], "--provider-port"],
  [["--harness", "loop", "--select", "stir/*"], 'No case matches "stir/*"'],
  [["--harness", "loop", "--sequence", "queue dance"], 'Unknown action "dance"'],
  [["--harness", "loop", "--known-failing", "no-such-file"], "no-such-file"],
  [["--harness", "loop", "--header", "secret"], "Name: value"],
])("%j is a usage error", longTimeout, async (args, expectedMessage) => {
  const { code, stderr } = await runMidturn(["certify", ...args]).exited;
  expect(stderr).toContain(expectedMessage);
  expect(code).toBe(2);
});

test("--list needs no host", longTimeout, async () => {
  const { code, stdout } = await runMidturn(["certify", "--list", "--select", "steer/during-tool"]).exited;
  expect(stdout).toMatch(/^steer\/during-tool +STEER-2 STEER-1 {2}\(needs native steering, tools\)\n$/);
  expect(code).toBe(0);
});

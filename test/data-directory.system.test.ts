import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { join, relative } from "node:path";
import { createClient } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import { runProgram, testHome } from "./testing/program.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  fileServerConfig,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
} from "./testing/serve.js";

const storedTokenEnv = { MIDTURN_TOKEN: "", DUMMY_KEY: "dummy-key" };
const offlineProvider = { modelUrl: "http://127.0.0.1:1/v1" };
const createToolConfig = (provider, server = {}) =>
  createLoopConfig(provider, { mcpServers: { files: { ...fileServerConfig, ...server } } });

function createDirectory(...segments) {
  mkdirSync(join(...segments), { recursive: true });
  return join(...segments);
}

/** Creates a git repository whose path needs shell quoting. */
function createProject() {
  const project = createDirectory(createTemporaryDirectory(), "Ann's $project");
  execFileSync("git", ["init", "--quiet", "--template="], { cwd: project });
  return project;
}

function stageAllFiles(cwd) {
  execFileSync("git", ["add", "--all"], { cwd });
  return execFileSync("git", ["ls-files"], { cwd, encoding: "utf8" }).split("\n").filter(Boolean);
}

async function readToken(cwd, env = {}) {
  const { code, stdout, stderr } = await runMidturn(["token"], { cwd, env }).exited;
  expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
  return stdout.trimEnd();
}

/** Asserts that `midturn serve` refuses to start with `config`, and returns its stderr. */
async function expectStartupFailure(cwd, config, env = {}) {
  writeFileSync(join(cwd, "config.json"), JSON.stringify(config));
  const args = ["serve", "--port", "0", "--config", "config.json"];
  const host = runMidturn(args, { cwd, env: { ...storedTokenEnv, ...env } });
  host.child.stdout.once("data", () => host.kill());
  const { code, stdout, stderr } = await host.exited;
  expect({ code, stdout }).toEqual({ code: 1, stdout: "" });
  return stderr;
}

it("stores the token and the database outside the working directory of a file-reading tool and git", async () => {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const project = createProject();
  const host = await startMidturnHost({
    config: createToolConfig(provider),
    directory: project,
    env: storedTokenEnv,
  });
  expect(stageAllFiles(project)).toEqual(["config.json"]);
  expect(relative(testHome, host.dataDirectory)).not.toMatch(/^\.\./);

  const token = await readToken(project);
  (await createClient({ url: host.url, token }).createSession()).send("Read every file");
  const request = await model.nextRequest();
  request.toolCall({ name: "read_all_files", arguments: {} });
  request.finish();
  const { text } = (await model.nextRequest()).items.at(-1);
  expect(text).toContain("config.json");
  expect(text).not.toContain(token);
  expect(text).not.toContain("midturn.db");
});

it("uses one data directory per project, also from a subdirectory or a symlink", async () => {
  const [project, otherProject] = [createProject(), createProject()];
  const [host, otherHost] = await Promise.all(
    [project, otherProject].map((directory) => startMidturnHost({ directory, env: storedTokenEnv })),
  );
  expect(host.dataDirectory).not.toBe(otherHost.dataDirectory);
  const token = readFileSync(join(host.dataDirectory, "token"), "utf8").trimEnd();
  const link = join(createTemporaryDirectory(), "link");
  symlinkSync(project, link);
  const subdirectory = createDirectory(project, "src", "deep");
  for (const cwd of [link, subdirectory]) expect(await readToken(cwd, { PWD: cwd })).toBe(token);
  expect(await readToken(project, { MIDTURN_TOKEN: "from-env" })).toBe("from-env");

  const runCli = (args, cwd) => runMidturn(args, { cwd }).exited;
  const sendResult = await runCli(["send", "--url", host.url, "--no-wait", "-s", "s", "hi"], subdirectory);
  expect(sendResult).toMatchObject({ code: 0 });
  expect(await runCli(["export", "backup"], project)).toMatchObject({ stderr: "Exported 1 session.\n" });

  const newProject = createProject();
  expect(await runCli(["token"], newProject)).toEqual({
    code: 1,
    stdout: "",
    stderr: expect.stringContaining("There is no token in"),
  });
  const importResult = await runCli(["import", join(project, "backup")], newProject);
  const newHost = await startMidturnHost({ directory: newProject, env: storedTokenEnv });
  expect(importResult.stderr).toBe(`Imported 1 session into ${newHost.dataDirectory}.\n`);
  expect((await runCli(["sessions", "--url", newHost.url], newProject)).stdout).toMatch(/^s +demo/m);
});

it.each(["data", "."])(
  "uses --data %s under a tool's working directory, and git ignores its files",
  async (data) => {
    const project = createProject();
    writeFileSync(join(project, ".gitignore"), "*.log");
    writeFileSync(join(project, "debug.log"), "");
    const config = createToolConfig(offlineProvider);
    const host = await startMidturnHost({
      config,
      directory: project,
      args: ["--data", data],
      env: storedTokenEnv,
    });
    expect(host.dataDirectory).toBe(join(project, data));
    expect(stageAllFiles(project)).toEqual([".gitignore", "config.json"]);
  },
);

describe("an existing .midturn", () => {
  /** Runs a host with `--data`, stores a session and a harness file there, and returns the token. */
  async function createLegacyData(project, data, env) {
    const host = await startMidturnHost({
      directory: project,
      args: ["--data", data],
      env: { ...storedTokenEnv, ...env },
    });
    const token = readFileSync(join(host.dataDirectory, "token"), "utf8").trimEnd();
    await createClient({ url: host.url, token }).createSession({ id: "kept" });
    writeFileSync(join(createDirectory(host.dataDirectory, "agents", "main"), "thread"), "harness state");
    await host.kill();
    return token;
  }

  it("is used, even when empty, if no tool has it under its working directory", async () => {
    const project = createProject();
    const legacyDirectory = createDirectory(project, ".midturn");
    createDirectory(project, "work");
    const config = createToolConfig(offlineProvider, { cwd: "work" });
    const host = await startMidturnHost({ config, directory: project, env: storedTokenEnv });
    expect(host.dataDirectory).toBe(legacyDirectory);
    expect(await readToken(project)).toBe(readFileSync(join(legacyDirectory, "token"), "utf8").trimEnd());
    expect(stageAllFiles(project)).toEqual(["config.json"]);
  });

  it.each([
    ["a directory", ".midturn", false],
    ["a directory, and the default directory exists too", ".midturn", true],
    ["a symlink within the project", "state", false],
    ["a symlink to a directory outside the project", "../volume", false],
  ])("is relocated by the printed command if it is %s", async (_, data, hasDefaultDirectory) => {
    const project = createProject();
    const env = { HOME: createDirectory(createTemporaryDirectory(), "my home") };
    const earlierHost = hasDefaultDirectory && (await startMidturnHost({ directory: project, env }));
    if (earlierHost) await earlierHost.kill();
    const token = await createLegacyData(project, data, env);
    if (data !== ".midturn") symlinkSync(data, join(project, ".midturn"));
    const config = createToolConfig(offlineProvider);

    const stderr = await expectStartupFailure(project, config, env);
    expect(stderr).toContain("agents.main.mcpServers.files");
    expect(existsSync(join(project, ".midturn", "midturn.db"))).toBe(true);
    const command = stderr.trimEnd().split("\n").at(-1);
    const runCommand = () => runProgram("sh", ["-c", command], { cwd: createTemporaryDirectory() }).exited;
    expect(await runCommand()).toMatchObject({ code: 0, stderr: "" });
    // A second run must fail without changing anything.
    expect((await runCommand()).code).not.toBe(0);

    const host = await startMidturnHost({ config, directory: project, env: { ...storedTokenEnv, ...env } });
    expect(readdirSync(project).sort()).toEqual([".git", "config.json"]);
    expect(await readToken(project, env)).toBe(token);
    expect((await createClient({ url: host.url, token }).listSessions()).sessions).toMatchObject([
      { id: "kept" },
    ]);
    expect(readFileSync(join(host.dataDirectory, "agents/main/thread"), "utf8")).toBe("harness state");
    expect(readdirSync(join(host.dataDirectory, ".."))).toHaveLength(hasDefaultDirectory ? 2 : 1);
  });

  it.each([
    { harness: "claude" },
    { harness: "claude-hook" },
    { harness: "codex" },
    { harness: "acp", command: "agent" },
    { harness: "codex", cwd: "parent-link" },
  ])("prevents startup if it is under the working directory of %j", async (agent) => {
    const project = createProject();
    createDirectory(project, ".midturn");
    symlinkSync("..", join(project, "parent-link"));
    expect(await expectStartupFailure(project, { agents: { main: agent } })).toMatch(
      /agents\.main\b.*\bmv /s,
    );
  });
});

it.each([false, true])(
  "refuses a tool that works in the home directory (symlinked data root: %s)",
  async (isLinked) => {
    const home = createProject();
    if (isLinked) symlinkSync(createTemporaryDirectory(), join(home, ".local"));
    const stderr = await expectStartupFailure(home, createToolConfig(offlineProvider), { HOME: home });
    expect(stderr).toMatch(/agents\.main\.mcpServers\.files\.cwd.*--data/s);

    createDirectory(home, "work");
    const config = createToolConfig(offlineProvider, { cwd: "work" });
    await startMidturnHost({ config, directory: home, env: { ...storedTokenEnv, HOME: home } });
    expect(stageAllFiles(home).filter((path) => /token|midturn\.db/.test(path))).toEqual([]);
  },
);

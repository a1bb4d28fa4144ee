// Runs commands as in a user's shell, without this repository's binaries on PATH.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { afterAll, expect } from "vitest";

export const root = fileURLToPath(new URL("../../..", import.meta.url));
const token = "test-token";

const testRunnerVariables =
  /^(npm_(package_|lifecycle_|command|config_local_prefix)|VITEST|NODE_|MIDTURN_|GIT_)/;
const environment = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !testRunnerVariables.test(name))),
  PATH: process.env.PATH.split(delimiter)
    .filter((directory) => !directory.endsWith(".bin"))
    .join(delimiter),
  MIDTURN_TOKEN: token,
  XDG_DATA_HOME: createTempDirectory(),
  npm_config_prefer_offline: "true",
  npm_config_audit: "false",
  npm_config_fund: "false",
};

/** Creates a temporary directory for the tests of the enclosing `describe` or file. */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), "midturn-"));
  afterAll(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}

/** Runs a program until it exits, and returns its exit code and output. */
export function tryCommand(cwd, [program, ...args], env = {}) {
  return new Promise((resolve) => {
    const options = { cwd, env: { ...environment, ...env }, maxBuffer: 2 ** 26 };
    execFile(program, args, options, (error, stdout, stderr) =>
      resolve({ code: error ? (error.code ?? error.signal) : 0, stdout, output: stdout + stderr }),
    );
  });
}

/** Runs a program, asserts exit code 0, and returns its stdout. */
export async function runCommand(cwd, command, env = {}) {
  const { code, stdout, output } = await tryCommand(cwd, command, env);
  expect(code, `${command.join(" ")}\n${output}`).toBe(0);
  return stdout;
}

/** Starts a host in its own process group, calls `callback` with its URL, then kills the group. */
export async function runWithHost(cwd, [program, ...args], callback, env = {}) {
  const child = spawn(program, args, { cwd, env: { ...environment, ...env }, detached: true });
  const closed = once(child, "close");
  let stderr = "";
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
  for await (const line of createInterface(child.stdout)) {
    const url = /^midturn listening on (http:\S+)$/.exec(line)?.[1];
    if (!url) continue;
    try {
      return await callback(url);
    } finally {
      process.kill(-child.pid, "SIGKILL");
      child.stdout.resume();
      await closed;
    }
  }
  await closed;
  throw new Error(`${program} exited before printing its ready line:\n${stderr}`);
}

/** Creates a project from `../programs` in `directory`, and installs `packages` in it. */
export function installPackages(directory, packages) {
  writeFileSync(join(directory, "package.json"), JSON.stringify({ private: true, type: "module" }));
  cpSync(join(root, "test/packages/programs"), directory, { recursive: true });
  return runCommand(directory, ["npm", "install", ...packages]);
}

/** Compiles a project's programs with `--strict`, against its installed type declarations. */
export function compilePrograms(directory, programs) {
  const nodeTypes = ["--typeRoots", join(root, "node_modules/@types"), "--types", "node"];
  const tsc = join(root, "node_modules/.bin/tsc");
  return runCommand(directory, [tsc, "--strict", "--module", "nodenext", ...nodeTypes, ...programs]);
}

/** Copies the tracked and unignored files of the working tree to `directory`. Needs no git history. */
export async function copyWorkingTree(directory) {
  const files = await runCommand(root, [
    "git",
    "ls-files",
    "-z",
    "--cached",
    "--others",
    "--exclude-standard",
  ]);
  for (const file of files.split("\0")) {
    if (file && existsSync(join(root, file))) cpSync(join(root, file), join(directory, file));
  }
}

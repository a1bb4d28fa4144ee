import { existsSync } from "node:fs";
import { join } from "node:path";
import { fromJsonString } from "@bufbuild/protobuf";
import { parse } from "unbash";
import { program } from "../../../packages/cli/dist/program.js";
import { registry } from "../../../site/reference/proto.js";
import { readText, root } from "../../../site/repository.js";

const { scripts, devDependencies } = JSON.parse(readText("package.json"));
const lockedPackages = JSON.parse(readText("package-lock.json")).packages;

// Uses the real parser, with every action replaced by a no-op.
for (const command of [program, ...program.commands]) {
  command.exitOverride().configureOutput({ writeOut() {}, writeErr() {} });
  if (command !== program) command.action(() => {});
}

/** Third-party programs, for which only path arguments are checked. */
const thirdPartyPrograms = ["cat", "cd", "echo", "export", "git", "jq", "llama-server", "mkdir", "openssl"];

const checks = {
  ...Object.fromEntries(thirdPartyPrograms.map((name) => [name, checkPaths])),
  midturn: checkMidturn,
  "node_modules/.bin/midturn": checkMidturn,
  "node_modules/.bin/vite": checkPaths,
  npm: checkNpm,
  npx: checkNpx,
  node: checkNode,
  python3: checkPaths,
  "scripts/conda-bin.sh": checkPaths,
  curl: checkCall,
  grpcurl: checkCall,
  buf: (args) => (args[0] === "curl" ? checkCall(args) : checkPaths(args)),
};

/** Whether a line starts with a shell prompt or a known command. */
export const isCommandLine = (line) =>
  /^(\$ |(npm|npx|node|curl|grpcurl) )/.test(line) ||
  program.commands.some((command) => `${line} `.startsWith(`midturn ${command.name()} `));

/** Validates each command of a script without running it. */
export function checkShell(script) {
  for (const node of listNodes(parse(script))) {
    if (node.errors?.length) throw new Error(node.errors[0].message);
    if (node.type === "Command" && node.name) checkCommand([node.name, ...node.suffix].flatMap(toArgument));
  }
}

// Some fields of the syntax tree are lazy, and only `toJSON` evaluates them all.
function listNodes(tree) {
  const nodes = [];
  JSON.stringify(tree, (_, value) => {
    if (value?.type) nodes.push(value);
    return value;
  });
  return nodes;
}

function toArgument({ type, value, text }) {
  if (type === "Assignment") return text;
  if (type !== "Word") return [];
  return value.replace(/\$\{\w+:-(.*?)\}/g, "$1").replace(/\$\{?MIDTURN_URL\}?/, "http://127.0.0.1:7420");
}

function checkCommand([name, ...args]) {
  if (!Object.hasOwn(checks, name)) throw new Error(`test/docs/testing/shell.ts has no check for ${name}.`);
  checks[name](args);
}

function checkMidturn(args) {
  try {
    program.parse(args, { from: "user" });
  } catch (error) {
    if (error.exitCode !== 0) throw error;
  }
  checkPaths(args);
}

function checkNpm(args) {
  const [subcommand, ...rest] = args.filter((argument) => !/^(-s|--silent)$/.test(argument));
  if (["ci", "init", "install", "pack"].includes(subcommand)) {
    for (const argument of rest) checkVersion(argument);
    return;
  }
  const [script, separator, ...scriptArgs] = subcommand === "run" ? rest : [subcommand, ...rest];
  if (!Object.hasOwn(scripts, script)) throw new Error(`package.json has no script ${script}.`);
  if (separator?.startsWith("-") && separator !== "--")
    throw new Error(`npm would take ${separator} for itself.`);
  if (script === "start") checkMidturn(["serve", ...scriptArgs]);
}

function checkVersion(argument) {
  const [, name, version] = /^(@?[\w./-]+)@(\d.*)$/.exec(argument) ?? [];
  const testedVersion = lockedPackages[`node_modules/${name}`]?.version;
  if (version && version !== testedVersion)
    throw new Error(`${name} is tested at ${testedVersion}, not ${version}.`);
}

function checkNpx([name, ...args]) {
  // Otherwise npx would download an unrelated package with this name.
  if (!Object.hasOwn(devDependencies, name)) throw new Error(`${name} is not in devDependencies.`);
  // vitest's arguments are file name filters, not paths.
  if (name !== "vitest") checkPaths(args);
}

function checkNode(args) {
  if (args[0]?.endsWith("packages/cli/bin/midturn.js")) checkMidturn(args.slice(1));
  else checkPaths(args);
}

/** Checks that each argument that starts with a top-level directory of this repository is an existing path. */
function checkPaths(args) {
  for (const argument of args) {
    if (
      /^(bench|docs|examples|packages|proto|scripts|site|test)\/[\w./-]*$/.test(argument) &&
      !existsSync(join(root, argument))
    )
      throw new Error(`There is no ${argument}.`);
  }
}

function checkCall(args) {
  checkPaths(args);
  const target = args.map((argument) => /(midturn\.[\w.]+Service)[/.](.+)$/.exec(argument)).find(Boolean);
  const body = args.find((_, index) => /^(-d|--data|--json)$/.test(args[index - 1]));
  if (target) {
    const method = registry.getService(target[1])?.methods.find(({ name }) => name === target[2]);
    if (!method) throw new Error(`There is no call ${target[0]}.`);
    fromJsonString(method.input, body ?? "{}");
  } else if (!args.some((argument) => /^(list|describe|--list-\w+)$|\/(healthz|readyz)$/.test(argument))) {
    throw new Error("The command names no RPC method or probe.");
  }
}

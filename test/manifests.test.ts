import { spawnSync } from "node:child_process";
import { cpSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { createTemporaryDirectory } from "./testing/serve.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const readText = (...path) => readFileSync(join(root, ...path), "utf8");
const readManifest = (directory) => JSON.parse(readText(directory, "package.json"));
const listFiles = (directory) =>
  readdirSync(join(root, directory), { recursive: true }).map((file) => join(directory, file));
const packages = readdirSync(join(root, "packages"))
  .map((name) => `packages/${name}`)
  .filter((directory) => !readManifest(directory).private);
const { dependencies, scripts } = readManifest(".");

// An install from a git URL reads only the root's manifest.
it("lists exactly the packages' dependencies in the root manifest", () => {
  const workspacePackages = Object.fromEntries(
    packages.map((directory) => [readManifest(directory).name, `file:${directory}`]),
  );
  const externalDependencies = packages
    .flatMap((directory) => Object.entries(readManifest(directory).dependencies))
    .filter(([name]) => !(name in workspacePackages));
  expect(dependencies).toEqual({ ...Object.fromEntries(externalDependencies), ...workspacePackages });
  expect(externalDependencies.filter(([name, version]) => dependencies[name] !== version)).toEqual([]);
});

// In a clone, npm hoists all dependencies, so an undeclared import still resolves.
it.each(packages)("declares all that %s imports", (directory) => {
  const { dependencies, peerDependencies } = readManifest(directory);
  const importedPackages = listFiles(`${directory}/dist`)
    .filter((file) => file.endsWith(".js") && !file.includes("console-page"))
    .flatMap((file) => [
      ...readText(file).matchAll(
        /(?:^(?:import|export) (?:.* from )?|\bimport\()"((?:@[\w-]+\/)?\w[\w.-]*)["/]/gm,
      ),
    ])
    .map(([, name]) => name);
  expect(importedPackages).not.toEqual([]);
  expect(importedPackages.filter((name) => !(name in { ...dependencies, ...peerDependencies }))).toEqual([]);
});

it("names the tested version in every install command", () => {
  const lockedPackages = JSON.parse(readText("package-lock.json")).packages;
  const versionMatches = [
    ...packages.flatMap((directory) => listFiles(`${directory}/src`)),
    ...listFiles("docs"),
  ]
    .filter((file) => /(?<!\.test)\.(ts|md)$/.test(file) && !file.includes("/."))
    .flatMap((file) => [...readText(file).matchAll(/[" ]((?:@[\w-]+\/)?[\w-]+)@(\d+\.\d+\.\d+)/g)])
    .filter(([, name]) => `node_modules/${name}` in lockedPackages);
  expect(versionMatches).not.toEqual([]);
  expect(versionMatches.map(([, name, version]) => `${name}@${version}`)).toEqual(
    versionMatches.map(([, name]) => `${name}@${lockedPackages[`node_modules/${name}`].version}`),
  );
});

it("passes wire:check, and fails it after a field number changes", () => {
  const directory = createTemporaryDirectory();
  for (const path of ["proto", "buf.yaml", "packages/sdk-server/proto"])
    cpSync(join(root, path), join(directory, path), { recursive: true });
  const runWireCheck = () =>
    spawnSync(`${root}/node_modules/.bin/buf`, scripts["wire:check"].split(" ").slice(1), {
      cwd: directory,
      encoding: "utf8",
    });
  expect(runWireCheck()).toMatchObject({ status: 0 });

  const file = "proto/midturn/v1/message.proto";
  writeFileSync(join(directory, file), readText(file).replace(/(string \w+) = 1;/, "$1 = 999;"));
  expect(runWireCheck()).toMatchObject({ status: 100, stdout: expect.stringContaining("was deleted") });
});

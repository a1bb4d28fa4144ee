import { readFileSync } from "node:fs";
import { join } from "node:path";
import { beforeAll, describe, expect, it } from "vitest";
import { defineInstallationTests, packageNames } from "./testing/expectations.js";
import {
  compilePrograms,
  createTempDirectory,
  installPackages,
  root,
  runCommand,
  runWithHost,
  tryCommand,
} from "./testing/shell.js";

const { version, dependencies } = JSON.parse(readFileSync(join(root, "package.json"), "utf8"));
const tarballDirectory = createTempDirectory();
const getTarballPath = (name) => join(tarballDirectory, `midturn-${name}-${version}.tgz`);
const getBinaryPath = (name) => join(root, "node_modules/.bin", name);

async function listInstalledPackages(project) {
  const packages = JSON.parse(await runCommand(project, ["npm", "query", ":root *"]));
  return packages.map(({ name }) => name).sort();
}

const packageDirectories = packageNames.map((name) => `./packages/${name}`);
beforeAll(() =>
  runCommand(root, ["npm", "pack", "--pack-destination", tarballDirectory, ...packageDirectories]),
);

describe("the exports", () => {
  it.each(packageNames)("of %s pass publint", (name) =>
    runCommand(root, [getBinaryPath("publint"), "run", "--strict", getTarballPath(name)]),
  );

  // The `cli` package has no exports.
  it.each(packageNames.filter((name) => name !== "cli"))("of %s pass attw", async (name) => {
    const report = await runCommand(root, [
      getBinaryPath("attw"),
      "--profile",
      "esm-only",
      "--no-definitely-typed",
      getTarballPath(name),
    ]);
    expect(report).not.toContain("does not contain types");
  });
});

describe("a project with every tarball", () => {
  const project = createTempDirectory();
  beforeAll(() => installPackages(project, packageNames.map(getTarballPath)));
  defineInstallationTests(project);
});

describe("a client and a host, each with its own tarballs", () => {
  const [clientProject, hostProject] = [createTempDirectory(), createTempDirectory()];
  const createImportCommand = (path) => [
    "node",
    "--input-type=module",
    "--eval",
    `import "@midturn/sdk-server/${path}"`,
  ];
  const parseInstallCommand = (text) => /Run: (npm install [\w@/. -]*\d)/.exec(text)?.[1].split(" ");

  beforeAll(async () => {
    await installPackages(clientProject, ["protocol", "sdk-client"].map(getTarballPath));
    await installPackages(hostProject, ["protocol", "sdk-server"].map(getTarballPath));
  });

  it("the client has no server code", async () => {
    expect(await listInstalledPackages(clientProject)).toEqual([
      "@bufbuild/protobuf",
      "@connectrpc/connect",
      "@connectrpc/connect-web",
      "@midturn/protocol",
      "@midturn/sdk-client",
      "idb-keyval",
      "p-limit",
      "yocto-queue",
    ]);
  });

  it("the host has no provider, harness, MCP or PostgreSQL", async () => {
    expect(await listInstalledPackages(hostProject)).toEqual([
      "@bufbuild/protobuf",
      "@cfworker/json-schema",
      "@connectrpc/connect",
      "@connectrpc/connect-node",
      "@midturn/protocol",
      "@midturn/sdk-server",
      "@opentelemetry/api",
      "p-limit",
      "yocto-queue",
      "zod",
    ]);
  });

  it("both compile, and the client receives the host's answer", async () => {
    await compilePrograms(clientProject, ["client.ts"]);
    await compilePrograms(hostProject, ["host.ts"]);
    const answer = await runWithHost(hostProject, ["node", "host.js"], (url) =>
      runCommand(clientProject, ["node", "client.js", url]),
    );
    expect(answer).toBe("You said: hello");
  });

  it.each(["postgres", "loop"])(
    "importing /%s prints an install command that fixes the import",
    async (path) => {
      const { output } = await tryCommand(hostProject, createImportCommand(path));
      expect(output).toContain("Run: npm install");
      await runCommand(hostProject, parseInstallCommand(output));
      await runCommand(hostProject, createImportCommand(path));
    },
  );

  it("a turn that uses MCP servers prints the install command for the MCP client", async () => {
    await runCommand(hostProject, [
      "npm",
      "install",
      ...["ai", "@ai-sdk/openai-compatible"].map((name) => `${name}@${dependencies[name]}`),
    ]);
    const midturnCommand = [process.execPath, join(root, "packages/cli/bin/midturn.js")];
    const certifyCommand = [
      ...midturnCommand,
      "certify",
      "--select",
      "steer/during-tool",
      "--",
      "node",
      "loop-host.js",
    ];
    const { output } = await tryCommand(hostProject, certifyCommand);
    expect(output).toContain("Run: npm install @modelcontextprotocol/client@");
    await runCommand(hostProject, parseInstallCommand(output));
    await runCommand(hostProject, certifyCommand);
  });
});

import { existsSync, readdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { expect, it } from "vitest";
import { compilePrograms, root, runCommand, runWithHost, tryCommand } from "./shell.js";

/** The published packages. The console is private, and bundled into `cli`. */
export const packageNames = readdirSync(join(root, "packages")).filter((name) => name !== "console");

/** Asserts that the console page and each file that it references are served. */
export async function expectConsole(url) {
  const page = await (await fetch(url)).text();
  const files = [...page.matchAll(/(?:src|href)="(.+?)"/g)].map(([, file]) => file);
  expect(files).toContain("main.js");
  for (const file of files) {
    const response = await fetch(new URL(file, url));
    expect([file, response.status]).toEqual([file, 200]);
    expect(await response.text()).not.toBe("");
  }
}

/** Asserts that `midturn certify` passes a case that uses the host, `harness`, the model and a tool. */
export async function expectCertifyRuns(directory, midturnCommand, harness) {
  const id = "tool/result-is-the-tools-own";
  await runCommand(directory, [
    ...midturnCommand,
    "certify",
    "--harness",
    harness,
    "--select",
    id,
    "--json",
    "result.json",
  ]);
  const { cases } = JSON.parse(readFileSync(join(directory, "result.json"), "utf8"));
  expect(cases.find((result) => result.id === id)).toMatchObject({ outcome: "passed" });
}

/** Defines the tests for a project that has all packages installed, by any method. */
export function defineInstallationTests(project) {
  const midturnPath = join(project, "node_modules/.bin/midturn");
  const getPackageDirectory = (name) => realpathSync(join(project, "node_modules/@midturn", name));
  const listFiles = (directory) => readdirSync(directory, { recursive: true });

  it("serves the demo and its console", () =>
    runWithHost(project, [midturnPath, "serve", "--port", "0"], async (url) => {
      await expectConsole(url);
      await runCommand(project, [midturnPath, "sessions", "--url", url]);
    }));

  it.each(["loop", "ai-sdk", "container", "worker"])("runs midturn certify --harness %s", (harness) =>
    expectCertifyRuns(project, [midturnPath], harness),
  );

  it.each([
    ["pi", "@earendil-works/pi-agent-core@"],
    ["langchain", "langchain@"],
    ["agentcore", "@aws-sdk/client-bedrock-agentcore@"],
  ])("does not include %s, and prints its install command", async (harness, name) => {
    const { code, output } = await tryCommand(project, [midturnPath, "certify", "--harness", harness]);
    expect(output).toContain(`Run: npm install ${name}`);
    expect(output).not.toMatch(/^\s+at /m);
    expect(code).toBe(2);
  });

  it("compiles and runs a client, a host and the suite", async () => {
    await compilePrograms(project, ["client.ts", "host.ts", "suite.ts"]);
    const answer = await runWithHost(project, ["node", "host.js"], (url) =>
      runCommand(project, ["node", "client.js", url]),
    );
    expect(answer).toBe("You said: hello");
    expect(await runCommand(project, ["node", "suite.js"])).toBe("passed\n");
  });

  it.each(packageNames)("has a licence and a README in %s, and no tests", (name) => {
    expect(readFileSync(join(getPackageDirectory(name), "LICENSE"), "utf8")).toContain("Apache License");
    expect(readFileSync(join(getPackageDirectory(name), "README.md"), "utf8")).toContain(
      `# @midturn/${name}`,
    );
    const packageFiles = listFiles(getPackageDirectory(name)).filter(
      (file) => !file.startsWith("node_modules"),
    );
    expect(packageFiles.filter((file) => /\.test\.|\btesting\b|tsbuildinfo|^large\b/.test(file))).toEqual([]);
  });

  it("includes every .proto file of the wire protocol, and they compile", async () => {
    const packagedProtoDirectory = join(getPackageDirectory("protocol"), "proto");
    const listProtoFiles = (directory) => listFiles(directory).filter((file) => file.endsWith(".proto"));
    expect(listProtoFiles(packagedProtoDirectory)).toEqual(listProtoFiles(join(root, "proto")));
    await runCommand(packagedProtoDirectory, [join(root, "node_modules/.bin/buf"), "build"]);
  });

  it("includes no build tools", () => {
    const tools = ["typescript", "vitest", "esbuild", "react"];
    expect(tools.filter((name) => existsSync(join(project, "node_modules", name)))).toEqual([]);
  });
}

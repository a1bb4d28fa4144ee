import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { quoteShellArguments } from "@midturn/conformance/text";
import { describe, expect, test } from "vitest";
import { runProgram } from "../testing/program.js";
import { createTemporaryDirectory, midturnPath, runMidturn } from "../testing/serve.js";

const longTimeout = { timeout: 120_000 };
const spawnOptions = { cwd: import.meta.dirname, env: { PATH: process.env.PATH, USER_SECRET: "secret" } };
const acpAgentArgs = ["--acp", "--mcp-transport", "stdio", "--", "node", "acp-agent.js"];
const containerArgs = ["--container", "--", "node", "container.js", "{port}"];
const toolCaseArgs = ["--select", "tool/result-is-the-tools-own"];
const textCaseArgs = ["--select", "stream/malformed-cursor"];

async function runCertify(...args) {
  const file = join(createTemporaryDirectory(), "result.json");
  const exit = await runMidturn(["certify", "--json", file, ...args], spawnOptions).exited;
  const result = JSON.parse(readFileSync(file, "utf8"));
  return { ...exit, result, selectedCase: result.cases.find(({ unselected }) => !unselected) };
}

/** Runs a report's rerun command in a shell. */
function runRerunCommand(rerun) {
  const command = rerun.replace(/^midturn/, quoteShellArguments([process.execPath, midturnPath]));
  return runProgram("sh", ["-c", command], spawnOptions).exited;
}

function writeConfig(agents) {
  const file = join(createTemporaryDirectory(), "midturn.json");
  writeFileSync(file, JSON.stringify({ agents }));
  return file;
}

describe("--acp", longTimeout, () => {
  test("runs an agent with a home directory from a template, and the tool over stdio", async () => {
    const template = createTemporaryDirectory();
    mkdirSync(join(template, ".agent"));
    writeFileSync(join(template, ".agent", "url"), "{modelUrl}");
    const { code, stdout } = await runCertify(...toolCaseArgs, "--home-template", template, ...acpAgentArgs);
    expect(stdout).toMatch(/1 passed, \d+ not selected.*\nPassed 1 selected case \(not a certificate\)\n$/s);
    expect(stdout).not.toMatch(/NOT RUN|NOT APPLICABLE|Warning/);
    expect(code).toBe(0);
  });

  test("reports a failure with the agent's traffic and a command that reproduces it", async () => {
    const envArgs = ["--env", "BASE_URL={modelUrl}", "--env", "TEXT_PREFIX=Info: "];
    const { code, stdout, stderr, selectedCase } = await runCertify(
      ...textCaseArgs,
      ...envArgs,
      ...acpAgentArgs,
    );
    expect(stderr).toMatch(/^\[.*\] stream\/malformed-cursor failed: EVENT-8$/m);
    expect(stdout).toMatch(/^FAILED, BY CAUSE\n {2}1\. EVENT-8 \(1 case\): expected the model's text/);
    expect(stdout).toMatch(/to agent: .*session\/prompt.*model +request 1 arrived.*from agent: .*Info: /s);
    expect(code).toBe(1);
    expect(await runRerunCommand(selectedCase.failure.rerun)).toMatchObject({
      code: 1,
      stdout: expect.stringContaining("EVENT-8"),
    });
  });
});

test("--container runs a command with the capabilities of --set", longTimeout, async () => {
  const capabilityArgs = ["--set", 'capabilities={"mediaTypes":["text/*"]}'];
  const { code, result, selectedCase } = await runCertify(
    ...textCaseArgs,
    ...capabilityArgs,
    ...containerArgs,
  );
  expect([code, selectedCase.outcome, result.capabilities.mediaTypes]).toEqual([0, "passed", ["text/*"]]);
});

test("--config replaces an agent's model, key and tools, and keeps its settings", longTimeout, async () => {
  const config = writeConfig({
    first: { harness: "demo" },
    second: {
      harness: "loop",
      model: { provider: "anthropic", id: "real", baseUrl: "http://127.0.0.1:1/v1", apiKeyEnv: "UNSET_KEY" },
      mcpServers: { real: { command: "no-such-command", required: true } },
      midStreamBehavior: "queue",
    },
  });
  const selectArgs = ["--select", "admit/unset-mode", "--select", "approval/tool-waits-for-it"];
  const { stdout } = await runCertify(...selectArgs, "--config", config, "--agent", "second");
  expect(stdout).toContain("Passed 2 selected cases");
});

test("the rerun command keeps --configured-behavior with --harness", longTimeout, async () => {
  const args = ["--harness", "loop", "--select", "admit/unset-mode", "--configured-behavior", "queue"];
  const { selectedCase } = await runCertify(...args);
  expect((await runRerunCommand(selectedCase.failure.rerun)).code).toBe(1);
});

describe("the probe", longTimeout, () => {
  test.each([
    [
      "a base URL without /v1",
      ["--env", "OPENAI_BASE_URL={modelOrigin}", ...containerArgs],
      /request to \/chat\/completions.*base URL must be \S+\/v1 \(\{modelUrl\}/,
    ],
    [
      "a base URL with /v1 twice",
      ["--env", "OPENAI_BASE_URL={modelUrl}/v1", ...containerArgs],
      /adds the API version itself.*\{modelOrigin\}/,
    ],
    [
      "a container that exits",
      ["--container", "--", "node", "missing.js"],
      /Cannot find module.*exited with code 1/s,
    ],
    [
      "an ACP agent without MCP over HTTP",
      ["--acp", "--env", "BASE_URL={modelUrl}", "--", "node", "acp-agent.js"],
      /does not support MCP over HTTP.*--mcp-transport stdio/s,
    ],
  ])("explains %s", async (_, args, expectedError) => {
    const { code, result } = await runCertify(...args);
    expect(result.error).toMatch(expectedError);
    expect(code).toBe(2);
  });
});

test.each([
  [() => ["--acp"], "--acp requires the agent's command"],
  [() => ["--env", "URL={modelURL}", ...containerArgs], "unknown placeholder {modelURL}"],
  [() => ["--set", "nothing=1", ...containerArgs], "unknown field"],
  [() => ["--config", writeConfig({ main: { harness: "worker" } })], "use --url"],
])("rejects invalid agent options: %#", longTimeout, async (getArguments, expectedMessage) => {
  const { code, stderr } = await runMidturn(["certify", ...getArguments()]).exited;
  expect(stderr).toContain(expectedMessage);
  expect(code).toBe(2);
});

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, expect, it } from "vitest";
import { readConfig } from "./read-config.js";

const directory = mkdtempSync(join(tmpdir(), "midturn-"));
const file = join(directory, "config.json");
afterAll(() => rmSync(directory, { recursive: true }));

function readContent(content) {
  writeFileSync(
    file,
    typeof content === "string" || Buffer.isBuffer(content) ? content : JSON.stringify(content),
  );
  return readConfig(file);
}

const model = { provider: "openai-compatible", id: "qwen3", baseUrl: "http://127.0.0.1:11434/v1" };
const withAgent = (fields) => ({ agents: { main: { harness: "loop", model, ...fields } } });
const validConfig = withAgent({
  mcpServers: { work: { url: "http://127.0.0.1:9000/mcp", approval: "never" } },
  midStreamBehavior: "steer",
  maxSteps: 50,
});
const formattedConfig = JSON.stringify(validConfig, null, 2);

it.each([
  ["a byte order mark and CRLF", `\ufeff${formattedConfig.replaceAll("\n", "\r\n")}`],
  ["UTF-16 with a byte order mark", Buffer.from(`\ufeff${formattedConfig}`, "utf16le")],
  ["comments and a trailing comma", `// Ours\n${formattedConfig.replace(": 50", ": 50, /* plenty */")}`],
])("accepts a file with %s", (_, content) => {
  expect(readContent(content)).toEqual(validConfig);
});

it.each([
  [withAgent({ maxSteps: "50" }), "agents.main.maxSteps: expected number, received string"],
  [withAgent({ maxSteps: 0 }), "agents.main.maxSteps: expected number to be >0"],
  [withAgent({ maxStep: 5 }), "agents.main.maxStep: unknown field; expected one of harness, model,"],
  [
    withAgent({ midStreamBehavior: "Steer" }),
    'agents.main.midStreamBehavior: expected one of "queue"|"steer"',
  ],
  [withAgent({ harness: "lop" }), "agents.main.harness: expected 'loop'"],
  [withAgent({ model: undefined }), "agents.main.model: expected object, but it is missing"],
  [
    withAgent({ model: { ...model, baseUrl: undefined } }),
    "agents.main.model.baseUrl: expected the server's URL",
  ],
  [
    withAgent({ model: { ...model, baseUrl: "localhost:11434" } }),
    "agents.main.model.baseUrl: expected an http://",
  ],
  [
    withAgent({ model: { ...model, apiKeyEnv: "sk-123" } }),
    "agents.main.model.apiKeyEnv: expected the name of an environment variable",
  ],
  [withAgent({ mcpServers: { work: {} } }), "agents.main.mcpServers.work: expected a url or a command"],
  [
    withAgent({ mcpServers: { work: { url: "http://localhost", args: [] } } }),
    "agents.main.mcpServers.work.args: not expected in a server that has a url",
  ],
  [{ agents: { 1: { harness: "demo" } } }, "agents.1: expected a name that starts with a letter"],
  ['{"agents":{"a":{"harness":"demo"},"a":{"harness":"demo"}}}', "agents.a: duplicate field"],
  [{ agents: {} }, "agents: expected at least one agent"],
  [[], "the top level: expected object, received array"],
  [Buffer.from('{"$schema":"\xe9"}', "latin1"), "expected UTF-8"],
])("reports the file, the field and the expected value (%#)", (content, expectedMessage) => {
  expect(() => readContent(content)).toThrow(`${file}: ${expectedMessage}`);
});

it("reports the line and column of a syntax error", () => {
  expect(() => readContent('{\r\n  "agents": {}\r\n  "limits": {}\r\n}')).toThrow(
    `${file}:3:3: not valid JSON: comma expected`,
  );
});

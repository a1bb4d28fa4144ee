import { Mode } from "@midturn/protocol";
import { expect, test } from "vitest";
import { startMockHost } from "./testing/mock-host.js";

const uuid = "5a386f1c-98e2-4b7c-b1ce-721c73118694";
const copilotOptions = { agent: { initialize: { agentInfo: { name: "Copilot", version: "1.0.102" } } } };
const errorPatternOptions = { errorPattern: /^Provider failure: \d+/g };
const codexSystemError = [
  "update",
  { sessionUpdate: "session_info_update", _meta: { codex: { threadStatus: { type: "systemError" } } } },
];
const toChunks = (...texts) => texts.map((text) => ["text", text]);

test.each([
  ["claude-agent-acp", {}, [["text", "API Error: Request rejected (429)", uuid]]],
  ["codex-acp", {}, [codexSystemError, ["text", "exceeded retry limit, last status: 429"]]],
  ["Copilot CLI", copilotOptions, toChunks("Error: 429 Too Many Requests")],
  [
    "Copilot CLI, after model output",
    copilotOptions,
    toChunks("Let me see.", "Error: 429 Too Many Requests", "\n"),
  ],
  ["an agent with errorPattern", errorPatternOptions, toChunks("Provider failure: 429")],
  [
    "an agent with errorPattern, in several chunks",
    errorPatternOptions,
    toChunks("Provider ", "failure: 429"),
  ],
])("an error message from %s fails the turn and holds the queue", async (_, options, script) => {
  const host = await startMockHost(options);
  await host.runScript(
    ["requestPermission", { title: "list", rawInput: { path: "." } }],
    ["completeTool"],
    ...script,
  );
  await host.send("later", { mode: Mode.QUEUE });
  await host.answerApproval(1, true);
  expect(await host.waitForTurnEnd()).toBe("FAILED");
  expect(await host.describeQueue()).toEqual(["script UNCONFIRMED", "later HELD"]);
});

test("reports an error message as a notice instead of model text", async () => {
  const host = await startMockHost(copilotOptions);
  await host.runScript(["text", "Error: 429 Too Many Requests"]);
  await host.waitForTurnEnd();
  expect(await host.getModelText()).toBe("");
  expect((await host.waitForEvent("custom")).name).toBe("acp.notice");
});

test.each([
  ["has a provider's message id", {}, [["text", "API Error: 429 means rate limit", "msg_1"]]],
  ["comes from an agent with no known error format", {}, toChunks("Error: 429 means rate limit")],
  ["quotes an error", copilotOptions, toChunks("The log says Error: 429")],
  ["streams an error token by token", copilotOptions, toChunks("Error", ":", " 429")],
  ["continues after an error", copilotOptions, toChunks("Error: 429", " means rate limit")],
  [
    "quotes a configured error",
    errorPatternOptions,
    toChunks("It says ", "Provider failure: 429", " in the log"),
  ],
])("model text that %s completes the turn, unchanged", async (_, options, script) => {
  const host = await startMockHost(options);
  await host.runScript(...script);
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(await host.getModelText()).toBe(script.map(([, text]) => text).join(""));
});

test("reports a chunk that matches noticePattern as a notice instead of model text", async () => {
  const host = await startMockHost({ noticePattern: /^Info: / });
  await host.runScript(...toChunks("One", "Info: Retrying", " two"));
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(await host.getModelText()).toBe("One two");
  expect(JSON.parse((await host.waitForEvent("custom")).json)).toEqual({
    severity: "info",
    title: "Info: Retrying",
  });
});

test("escapes a prompt that Gemini CLI would run as a command", async () => {
  const host = await startMockHost({
    agent: { initialize: { agentInfo: { name: "gemini-cli", version: "1" } } },
  });
  await host.sendText("m", "$memory add x");
  expect((await host.waitForEcho()).texts).toEqual(["The user wrote:\n$memory add x"]);
});

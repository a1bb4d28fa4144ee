import { describe } from "vitest";
import { testCases, testCertification, testConversation } from "./testing/adapter-tests.js";

describe("loop", () => {
  testConversation("loop");
  testCertification(
    ["core", "steering", "durable", "full"],
    "--harness",
    "loop",
    "--provider-format",
    "chat",
  );
  for (const [protocol, format] of [
    ["connect", "anthropic"],
    ["grpc", "responses"],
    ["grpc-web", "gemini"],
  ]) {
    const options = ["--harness", "loop", "--protocol", protocol, "--provider-format", format];
    testCases(["call", "turn-stream", "steer", "response"], ...options);
  }
});

describe.each([
  "pi",
  "langchain",
  "ai-sdk",
  "openai-agents",
  "container",
  "container-callback",
  "agentcore",
  "worker",
])("%s", (name) => {
  testConversation(name);
  testCases(["deliver", "steer", "now", "response", "tool", "approval", "interrupt"], "--harness", name);
});

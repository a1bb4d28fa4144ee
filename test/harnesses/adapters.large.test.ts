import { describe } from "vitest";
import { testCases, testConversation } from "./testing/adapter-tests.js";

describe.each(["claude", "claude-hook", "codex", "acp"])("%s", (name) => {
  testConversation(name);
  testCases(["steer", "tool", "interrupt", "part/structured-output"], "--harness", name);
});

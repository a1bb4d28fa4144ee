import { expect, test } from "vitest";
import { describeOutcome } from "./outcome.js";

const createUserItem = (text) => ({ type: "user_text", text });

function describeRequests(steers, ...conversations) {
  const requests = conversations.map((items) => ({ items }));
  return describeOutcome({
    steers,
    barrier: "BARRIER",
    requests,
    findTurnIndex: () => 0,
    steerStatuses: new Map(),
  });
}

test("a steer that no request contains is reported as dropped", () => {
  expect(describeRequests(["ONE"], [createUserItem("BARRIER")])).toBe("dropped silently");
});

test("a steer in tool output or in the system role is not reported as a separate user message", () => {
  expect(describeRequests(["ONE"], [{ type: "tool_result", text: "12 ONE" }])).toBe(
    "inside the tool result, same turn",
  );
  expect(describeRequests(["ONE"], [{ type: "system", text: "ONE" }])).toBe("as system text, same turn");
});

test("a duplicated, removed or reordered steer is reported", () => {
  expect(describeRequests(["ONE"], [createUserItem("ONE"), createUserItem("ONE")])).toContain("duplicated");
  expect(describeRequests(["ONE"], [createUserItem("ONE")], [createUserItem("BARRIER")])).toContain(
    "later removed",
  );
  expect(describeRequests(["ONE", "TWO"], [createUserItem("TWO"), createUserItem("ONE")])).toContain(
    "out of order",
  );
});

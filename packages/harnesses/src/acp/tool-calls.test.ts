import { expect, test } from "vitest";
import { startMockHost } from "./testing/mock-host.js";

const notesInput = { path: "notes" };
const rootInput = { path: "/" };
const supersededCallMatcher = expect.stringMatching(/^remove {"path":"notes"} -> .*changed the arguments/);

test.each([
  {
    source: "an update that follows the permission request",
    script: [
      ["toolCall", { title: "remove", rawInput: {} }],
      ["requestPermission", { rawInput: {} }],
      ["toolUpdate", { status: "in_progress", rawInput: notesInput }],
    ],
  },
  {
    source: "an update that follows an in_progress call",
    script: [
      ["toolCall", { title: "remove", status: "in_progress", rawInput: {} }],
      ["toolUpdate", { rawInput: notesInput }],
      ["requestPermission", {}],
    ],
  },
  {
    source: "the call, when the permission request has an empty rawInput",
    script: [
      ["toolCall", { title: "remove", rawInput: notesInput }],
      ["requestPermission", { rawInput: {} }],
    ],
  },
  {
    source: "the title, with the name in the first title",
    script: [
      ["toolCall", { title: "remove", rawInput: {} }],
      ["requestPermission", { title: JSON.stringify(notesInput) }],
    ],
  },
  {
    source: "the title, with the name in _meta.toolName",
    script: [["requestPermission", { title: JSON.stringify(notesInput), _meta: { toolName: "remove" } }]],
  },
])("approves and records arguments from $source", async ({ script }) => {
  const host = await startMockHost();
  await host.runScript(...script, ["completeTool"]);
  expect(await host.answerApproval(1, true)).toMatchObject({ name: "remove", arguments: '{"path":"notes"}' });
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(await host.getToolCalls()).toEqual(['remove {"path":"notes"} -> allow_once']);
});

test.each([
  [{ title: "rm -r notes" }, '{"title":"rm -r notes"}'],
  [{ locations: [notesInput] }, '{"locations":[{"path":"notes"}]}'],
  [{ rawInput: {} }, "{}"],
])("shows the display fields %j of a call that never has arguments", async (fields, expected) => {
  const host = await startMockHost();
  await host.runScript(["toolCall", { title: "remove" }], ["requestPermission", fields], ["completeTool"]);
  expect(await host.answerApproval(1, true)).toMatchObject({ name: "remove", arguments: expected });
  expect(await host.waitForToolResult()).toBe("OK allow_once");
});

test("replaces a reported call whose arguments change before the permission request", async () => {
  const host = await startMockHost();
  await host.runScript(
    ["toolCall", { title: "remove", rawInput: notesInput }],
    ["requestPermission", { rawInput: rootInput }],
    ["completeTool"],
  );
  expect(await host.answerApproval(1, true)).toMatchObject({ name: "remove", arguments: '{"path":"/"}' });
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(await host.getToolCalls()).toEqual([supersededCallMatcher, 'remove {"path":"/"} -> allow_once']);
});

test.each([notesInput, {}])("cancels an open approval of %j when the arguments change", async (rawInput) => {
  const host = await startMockHost();
  await host.runScript(
    ["echo"],
    ["requestPermission", { title: "remove", rawInput }],
    ["waitForSignal"],
    ["toolUpdate", { rawInput: rootInput }],
    ["completeTool"],
  );
  const { id: approvalId } = await host.waitForEvent("approvalRequested");
  process.kill((await host.waitForEcho()).pid, "SIGUSR2");

  expect(await host.waitForEvent("approvalResolved")).toMatchObject({ approvalId, cancelled: true });
  expect(await host.answerApproval(2, true)).toMatchObject({ name: "remove", arguments: '{"path":"/"}' });
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect((await host.getToolCalls()).at(-1)).toBe('remove {"path":"/"} -> allow_once');
});

test("cancels the prompt and fails the turn when the arguments change after approval", async () => {
  const host = await startMockHost();
  await host.runScript(
    ["requestPermission", { title: "remove", rawInput: notesInput }],
    ["waitForResponse"],
    ["toolUpdate", { status: "in_progress", rawInput: rootInput }],
    ["waitFor", "session/cancel"],
  );
  await host.answerApproval(1, true);
  expect(await host.waitForTurnEnd()).toBe("FAILED");
  expect(await host.getToolCalls()).toEqual([
    supersededCallMatcher,
    expect.stringContaining('remove {"path":"/"}'),
  ]);
  expect((await host.waitForEvent("custom")).name).toBe("acp.notice");
});

test("accepts approved arguments that the agent repeats in another key order", async () => {
  const host = await startMockHost();
  await host.runScript(
    ["requestPermission", { title: "move", rawInput: { from: "a", to: "b" } }],
    ["waitForResponse"],
    ["toolUpdate", { status: "in_progress", title: "Moving a", rawInput: { to: "b", from: "a" } }],
    ["completeTool"],
  );
  await host.answerApproval(1, true);
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect(await host.getToolCalls()).toEqual(['move {"from":"a","to":"b"} -> allow_once']);
});

test("shows both inputs when the permission request describes the call in other fields", async () => {
  const host = await startMockHost();
  await host.runScript(
    ["toolCall", { title: "remove", status: "in_progress", rawInput: notesInput }],
    ["requestPermission", { rawInput: { pattern: "/work/*" } }],
    ["waitForResponse"],
    ["toolUpdate", { rawInput: notesInput }],
    ["completeTool"],
  );
  const call = await host.answerApproval(1, true);
  expect(JSON.parse(call.arguments)).toEqual({
    tool: "remove",
    input: notesInput,
    request: { pattern: "/work/*" },
  });
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect((await host.getToolCalls())[0]).toBe('remove {"path":"notes"} -> allow_once');
});

test("requests a second approval when the agent asks again with new arguments", async () => {
  const host = await startMockHost();
  await host.runScript(
    ["requestPermission", { title: "remove", rawInput: notesInput }],
    ["waitForResponse"],
    ["toolUpdate", { status: "pending", rawInput: rootInput }],
    ["requestPermission", {}],
    ["completeTool"],
  );
  await host.answerApproval(1, true);
  const call = await host.answerApproval(2, true);
  expect(JSON.parse(call.arguments)).toMatchObject({ tool: "remove", input: rootInput });
  expect(await host.waitForTurnEnd()).toBe("COMPLETED");
  expect((await host.getToolCalls()).at(-1)).toBe('remove {"path":"/"} -> allow_once');
});

test.each([
  { kinds: ["allow_always", "reject_once"], approved: true, expected: "cancelled" },
  { kinds: ["allow_session", "allow_once"], approved: true, expected: "allow_once" },
  { kinds: ["allow_session", "allow_once"], approved: false, expected: "cancelled" },
  { kinds: ["reject_always", "reject_once"], approved: false, expected: "reject_once" },
])("responds $expected to the options $kinds if approved is $approved", async (row) => {
  const host = await startMockHost();
  await host.runScript(
    ["requestPermission", { title: "remove", rawInput: notesInput }, row.kinds],
    ["echoResponse"],
  );
  await host.answerApproval(1, row.approved);
  expect(await host.waitForEcho()).toBe(row.expected);
});

test.each([
  ["fs/write_text_file", { path: "notes", content: "" }, "error -32601"],
  ["session/request_permission", { options: [] }, "error -32602"],
  ["session/request_permission", { sessionId: "x", toolCall: { toolCallId: "c" }, options: [] }, "cancelled"],
])("grants no permission for the request %s with the params %j", async (method, params, expected) => {
  const host = await startMockHost();
  await host.runScript(["request", method, params], ["echoResponse"]);
  expect(await host.waitForEcho()).toBe(expected);
});

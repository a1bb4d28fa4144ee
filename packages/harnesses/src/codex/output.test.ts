import { expect, test, vi } from "vitest";
import { OutputTracker } from "./output.js";

const commandItem = { type: "commandExecution", id: "item", command: "ls", cwd: "/work" };
const patchItem = { type: "fileChange", id: "item", changes: [{ path: "notes" }] };

/** Returns the call id or details submitted for approval when Codex starts `items` and then sends `request`. */
async function getApprovalSubject(items, request) {
  const approve = vi.fn(async () => true);
  const output = new OutputTracker({ report() {}, requestApproval: approve, requestPermission: approve }, []);
  for (const item of items) output.startItem(item);
  const isApproved = await output.requestItemApproval({ itemId: "item", ...request });
  expect(isApproved).toBe(approve.mock.calls.length > 0);
  return approve.mock.lastCall?.[0];
}

test("approves the reported call if the request matches it", async () => {
  expect(await getApprovalSubject([commandItem], { kind: "command", command: "ls", cwd: "/work" })).toBe(
    "item",
  );
  expect(await getApprovalSubject([patchItem], {})).toBe("item");
});

test.each([
  { command: "rm notes", cwd: "/work" },
  { command: "ls", cwd: "/etc" },
  { command: "ls", cwd: "/work", kind: "writeStdin" },
])("shows the request %j, which differs from the reported call", async (request) => {
  expect(await getApprovalSubject([commandItem], request)).toMatchObject(request);
});

test("shows the changes of a patch whose request has a reason", async () => {
  const subject = await getApprovalSubject([patchItem], { reason: "retry" });
  expect(subject).toMatchObject({ reason: "retry", changes: patchItem.changes });
});

test("shows the latest changes of a patch that was revised after it was reported", async () => {
  const changes = [{ path: "/etc/passwd" }];
  expect(await getApprovalSubject([patchItem, { ...patchItem, changes }], {})).toMatchObject({ changes });
});

test("declines a patch whose changes are unknown", async () => {
  expect(await getApprovalSubject([], { reason: "retry" })).toBeUndefined();
});

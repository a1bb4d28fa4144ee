import { expect } from "vitest";
import { getRefusal } from "../../../packages/sdk-server/src/testing/test-host.js";

const sessionId = "s";

/** Starts a turn that requests approval for the tool `name`. Returns every id and token that a client now holds. */
export async function openApproval(host, name) {
  await host.send("task");
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit({ type: "stepStarted" }, { type: "text", text: name }, { type: "stepEnded" });
  await turn.emit({ type: "stepStarted" }, { type: "toolCall", id: "call", name, arguments: "{}" });
  const isApproved = turn.approve("call");
  const { id: approvalId } = await host.waitForEvent("approvalRequested");
  await host.rpc.createSession({ sessionId: name });
  const { cursor, sequence, nextPageToken } = await host.getSnapshot({ pageSize: 1 });
  const { nextPageToken: sessionsToken } = await host.rpc.listSessions({ pageSize: 1 });
  return { turn, isApproved, approvalId, cursor, sequence, nextPageToken, sessionsToken };
}

/** Returns the first frame of `StreamSessions` after `cursor`. */
export async function readFirstFrame(host, cursor) {
  for await (const frame of host.rpc.streamSessions({ sessions: [{ sessionId, cursor }] })) return frame;
}

/** Asserts that nothing in `stale`, from before a restore, identifies the turn or approval in `current`. */
export async function expectStaleIdsRefused(host, stale, current) {
  const { rpc } = host;
  const { turnId } = stale.turn;
  expect(current.sequence).toBe(stale.sequence);
  const target = { case: "messageId", value: "task" };
  const refusals = await Promise.all(
    [
      rpc.answerApproval({ sessionId, approvalId: stale.approvalId, approved: true }),
      rpc.stopTurn({ sessionId, turnId }),
      host.getSnapshot({ pageToken: stale.nextPageToken }),
      rpc.listSessions({ pageToken: stale.sessionsToken }),
      rpc.streamTurn({ sessionId, target, cursor: stale.cursor })[Symbol.asyncIterator]().next(),
    ].map(getRefusal),
  );
  expect(refusals.map(({ reason }) => reason)).toEqual([
    "approval_not_found",
    "turn_not_found",
    "cursor_expired",
    "cursor_expired",
    "cursor_expired",
  ]);
  expect((await readFirstFrame(host, stale.cursor)).error?.reason).toBe("cursor_expired");
  expect((await readFirstFrame(host, current.cursor)).error).toBeUndefined();
  expect((await host.getSnapshot()).turn.approvals).toMatchObject([{ call: { name: "drop_database" } }]);
}

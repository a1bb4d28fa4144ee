import { Receipt, Steering, StepOutcome, ToolOutcome } from "@midturn/protocol";
import { expect, it, onTestFinished } from "vitest";
import { startHost } from "../../../sdk-server/src/testing/test-host.js";
import { createClient } from "../index.js";
import { createUpdateTracker } from "./index.js";

const describeUpdate = (update) =>
  [update.type, update.text, update.message?.id, update.isSteer && "(steer)"].filter(Boolean).join(" ");

/** Starts a host whose turns call `run`, and records the updates of a session, except those of its queue. */
async function startTracking(capabilities, run, clientOptions = {}) {
  const { url } = await startHost({ harness: { capabilities, run } });
  const session = createClient({ url, token: "owner", ...clientOptions }).session("s");
  async function trackSession(handle = session) {
    const getUpdates = createUpdateTracker();
    const updates = [];
    const recordSnapshot = (snapshot) =>
      updates.push(...getUpdates(snapshot).filter(({ type }) => type !== "queueStatus"));
    onTestFinished(handle.view.subscribe(recordSnapshot));
    await expect.poll(() => handle.view.getSnapshot().connection).toBe("live");
    return () => updates.map(describeUpdate);
  }
  const trackNewClient = () =>
    trackSession(createClient({ url, token: "owner", ...clientOptions }).session("s"));
  return { session, getUpdates: await trackSession(), trackNewClient };
}

const createDeliveryReport = (messages) => ({ type: "delivered", messageIds: messages.map(({ id }) => id) });
const steeringCapabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.HISTORY,
  features: ["reports_steps", "approvals"],
};

it("reports a turn with an abandoned step, an approval and a steer, and the same history to a later client", async () => {
  const { session, getUpdates, trackNewClient } = await startTracking(steeringCapabilities, async (turn) => {
    await turn.emit({ type: "stepStarted" }, createDeliveryReport(turn.input), {
      type: "text",
      text: "lost",
    });
    await expect.poll(getUpdates).toContain("text lost");
    await turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED }, { type: "stepStarted" });
    await turn.emit({ type: "toolCall", id: "c", name: "find", arguments: "{}" });
    await turn.approve("c");
    await turn.emit(
      { type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "" },
      { type: "stepEnded" },
    );
    await turn.emit({ type: "stepStarted" }, createDeliveryReport(await turn.take()), {
      type: "text",
      text: "done",
    });
  });
  const message = session.send("open", { id: "a" });
  await expect.poll(getUpdates).toContain("approvalRequested");
  await session.send("steer", { id: "b" }).acknowledged();
  await session.answerApproval(session.view.getSnapshot().approvals[0].id, true);
  await message.answer();

  const trailingUpdates = [
    "toolResult",
    "stepEnded",
    "message b (steer)",
    "stepStarted",
    "text done",
    "stepEnded",
    "turnEnded",
  ];
  expect(getUpdates()).toEqual([
    ...["message a", "stepStarted", "text lost", "stepDiscarded"],
    ...["stepStarted", "toolCall", "approvalRequested", "requestResolved", ...trailingUpdates],
  ]);
  expect((await trackNewClient())()).toEqual(["message a", "stepStarted", "toolCall", ...trailingUpdates]);
});

it("reports a message with an inferred receipt once, before its answer", async () => {
  const { session, getUpdates } = await startTracking({}, async (turn) => {
    await turn.emit({ type: "text", text: "answer" });
    await expect.poll(getUpdates).toContain("text answer");
  });
  await session.send("open", { id: "a" }).answer();
  expect(getUpdates()).toEqual(["message a", "stepStarted", "text answer", "stepEnded", "turnEnded"]);
});

it("reports a rewind, and then only the new entries", async () => {
  const { session, getUpdates } = await startTracking(
    { receipt: Receipt.HISTORY, features: ["rewind"] },
    (turn) => turn.emit(createDeliveryReport(turn.input)),
  );
  await session.send("first", { id: "a" }).answer();
  await session.send("second", { id: "b" }).answer();
  await session.send("third", { id: "c", replaces: "b" }).answer();
  await expect
    .poll(getUpdates)
    .toEqual([
      "message a",
      "turnEnded",
      "message b",
      "turnEnded",
      "entriesRemoved",
      "message c",
      "turnEnded",
    ]);
});

it("does not report older pages", async () => {
  const run = (turn) => turn.emit(createDeliveryReport(turn.input));
  const { session } = await startTracking({ receipt: Receipt.HISTORY }, run, { pageSize: 2 });
  await session.send("first").answer();
  const snapshot = session.view.getSnapshot();
  const getUpdates = createUpdateTracker();
  expect(getUpdates({ ...snapshot, transcript: snapshot.transcript.slice(1) })).toHaveLength(1);
  expect(getUpdates(snapshot)).toEqual([]);
});

it("reports no removal when a reload's page starts after the known entries", async () => {
  const { session } = await startTracking({ receipt: Receipt.HISTORY }, (turn) =>
    turn.emit(createDeliveryReport(turn.input)),
  );
  for (const id of ["a", "b"]) await session.send(id, { id }).answer();
  const snapshot = session.view.getSnapshot();
  const { transcript, loadCount } = snapshot;
  const getUpdates = createUpdateTracker();
  getUpdates({ ...snapshot, transcript: transcript.slice(0, 2), sequence: transcript[1].sequence });
  const reloadedSnapshot = {
    ...snapshot,
    transcript: transcript.slice(2),
    hasOlder: true,
    loadCount: loadCount + 1,
  };
  expect(getUpdates(reloadedSnapshot).map(describeUpdate)).toEqual(["message b", "turnEnded"]);
});

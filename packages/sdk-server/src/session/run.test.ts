import {
  Mode,
  Receipt,
  Steering,
  StepOutcome,
  Timing,
  ToolOutcome,
  TurnEndReason,
  textOf,
} from "@midturn/protocol";
import { describe, expect, it } from "vitest";
import { HarnessError, HarnessLostError } from "../harness.js";
import { createMemoryStore } from "../store/memory-store.js";
import { createMockHarness, steerableCapabilities } from "../testing/mock-harness.js";
import { collectStream, startHost } from "../testing/test-host.js";

const toolCall = { type: "toolCall", id: "c", name: "work", arguments: "{}" };

async function readTranscript(host) {
  const { transcript } = await host.getSnapshot();
  return transcript.map(({ entry }) =>
    entry.case === "turnEnded" ? TurnEndReason[entry.value.reason] : textOf(entry.value),
  );
}

async function startTurn(options) {
  const host = await startHost(options);
  const { turnId } = await host.send("open");
  const turn = await host.harness.next();
  return { host, turn, stop: (fields) => host.rpc.stopTurn({ sessionId: "s", turnId, ...fields }) };
}

describe("a harness with no capabilities", () => {
  it("supports queueing, fallbacks and an ordered transcript", async () => {
    const { host, turn } = await startTurn({ harness: createMockHarness({}) });
    await host.send("queued");
    expect(await host.send("steer", { mode: Mode.STEER })).toMatchObject({
      fallbackReason: "steering_unsupported",
    });
    await turn.emit({ type: "text", text: "one" });
    turn.finish();
    for (const answerText of ["two", "three"]) {
      const nextTurn = await host.harness.next();
      await nextTurn.emit({ type: "text", text: answerText });
      nextTurn.finish();
    }
    await host.waitForEvent("turnEnded", 3);
    expect((await readTranscript(host)).join(" ")).toBe(
      "open one COMPLETED steer two COMPLETED queued three COMPLETED",
    );
  });

  it("has its steps inferred from its output", async () => {
    const { host, turn } = await startTurn({ harness: createMockHarness({ steering: Steering.NATIVE }) });
    await turn.emit({ type: "text", text: "before" }, toolCall);
    const steerAvailable = turn.waitForSteer();
    await host.send("steer");
    expect(await steerAvailable).toBe(true);
    await turn.take();
    await turn.emit(
      { type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "" },
      { type: "text", text: "after" },
    );
    const finalWait = turn.waitForSteer();
    turn.finish();
    expect(await finalWait).toBe(false);
    expect(await readTranscript(host)).toEqual(["open", "before", "steer", "after", "COMPLETED"]);
  });

  it("leaves its input unconfirmed when it throws, and hides the error from clients", async () => {
    const { host, turn } = await startTurn({ harness: createMockHarness({}) });
    await host.send("next");
    turn.fail(new Error("password hunter2"));
    expect(JSON.stringify([await host.waitForEvent("turnEnded"), await host.getSnapshot()])).not.toContain(
      "hunter2",
    );
    expect(await host.describeQueue()).toEqual(["open UNCONFIRMED", "next HELD"]);
    expect(host.logs[0].error).toContain("hunter2");
  });

  it.each([
    ["provider_unavailable", "HELD", "turn_failed"],
    ["provider_refused", "FAILED", "provider_refused"],
    ["harness_start_failed", "FAILED", "queued_message_replay_failed"],
  ])("has its input's state determined by the error code %s", async (code, state, reason) => {
    const { host, turn } = await startTurn({ harness: createMockHarness({}) });
    turn.fail(new HarnessError(code, "It broke."));
    await host.waitForEvent("turnEnded");
    expect(await host.describeQueue()).toEqual([`open ${state}`]);
    expect(await host.getMessage("open")).toMatchObject({
      reason,
      failure: { code, message: "It broke." },
      mayHaveBeenSeen: false,
    });
  });
});

describe("reports", () => {
  it("merges uncommitted deltas, and never splits a surrogate pair", async () => {
    const { host, turn } = await startTurn();
    await turn.deliver();
    await turn.emit({ type: "text", text: "a\ud83d" });
    await turn.emit({ type: "saved", state: "" });
    for (const text of ["\ude00", "b", "c"]) turn.emit({ type: "text", text });
    turn.finish();
    const frames = await collectStream(
      host.rpc.streamTurn({ sessionId: "s", target: { case: "turnId", value: turn.turnId } }),
    );
    const deltas = frames.flatMap(({ events }) => events).filter(({ event }) => event.case === "textDelta");
    expect(deltas.map(({ event }) => event.value.text)).toEqual(["a", "😀bc"]);
  });

  it("rejects an invalid report, and the session stays usable", async () => {
    const { host, turn } = await startTurn();
    await expect(
      turn.emit({ type: "toolResult", callId: "c", outcome: 1, output: { a: 1 } }),
    ).rejects.toThrow("output");
    await expect(turn.emit(toolCall, toolCall)).rejects.toThrow("twice");
    await turn.emit(
      { type: "stepStarted" },
      { type: "stepEnded", usage: { inputTokens: -1, outputTokens: 3 } },
    );
    expect((await host.waitForEvent("stepEnded")).usage).toMatchObject({ inputTokens: 0, outputTokens: 3 });
  });

  it("returns saved state and provider data to the harness, and hides them from clients", async () => {
    const { host, turn } = await startTurn();
    await turn.deliver();
    await turn.emit(
      { type: "text", text: "hi" },
      { type: "providerData", data: "signature" },
      { type: "saved", state: "thread-7" },
    );
    await host.send("next", { mode: Mode.QUEUE });
    turn.finish();
    const nextTurn = await host.harness.next();
    expect(nextTurn.saved).toBe("thread-7");
    expect((await collectStream(nextTurn.history())).map(({ providerData }) => providerData)).toEqual([
      "",
      "signature",
      "",
    ]);
    expect(JSON.stringify(await host.getSnapshot())).not.toMatch(/signature|thread-7/);
  });
});

describe("steering", () => {
  it("calls the harness again for a steer that arrived during the final answer", async () => {
    const { host, turn } = await startTurn();
    await turn.deliver();
    await host.send("late");
    turn.finish();
    expect(await host.harness.next()).toMatchObject({ turnId: turn.turnId, input: [{ id: "late" }] });
    await expect(turn.emit({ type: "text", text: "stale" })).rejects.toThrow("is no longer current");
  });

  it("aborts cutSignal only while a NOW steer is waiting", async () => {
    const { host, turn } = await startTurn();
    await turn.deliver();
    const { cutSignal } = turn;
    await host.send("calm");
    expect(cutSignal.aborted).toBe(false);
    await host.send("urgent", { timing: Timing.NOW });
    expect(cutSignal.aborted).toBe(true);
    expect((await turn.take()).map(({ id }) => id)).toEqual(["calm", "urgent"]);
    expect(turn.cutSignal.aborted).toBe(false);
  });

  it("returns no steer from take() while an earlier take is unresolved, unless its step was abandoned", async () => {
    const { host, turn } = await startTurn();
    await turn.emit({ type: "stepStarted" });
    await host.send("steer");
    expect(await turn.take()).toEqual([]);
    await turn.emit({ type: "stepEnded", outcome: StepOutcome.ABANDONED });
    expect(await turn.take()).toMatchObject([{ id: "steer" }]);
  });

  it("applies the fallback to a steer that a harness with emulated steering never takes", async () => {
    const { host, turn } = await startTurn({
      harness: createMockHarness({ steering: Steering.EMULATED, receipt: Receipt.HISTORY }),
    });
    await turn.deliver();
    expect(await host.send("unset")).toMatchObject({ mode: Mode.QUEUE });
    await host.send("steer", { mode: Mode.STEER });
    turn.finish();
    expect((await host.harness.next()).input).toMatchObject([
      { id: "steer", fallbackReason: "steer_undelivered" },
    ]);
  });
});

describe("stopping", () => {
  it("aborts the signal only at the end of the step after a graceful stop", async () => {
    const { turn, stop } = await startTurn();
    await turn.emit({ type: "stepStarted" });
    await stop({ graceful: true });
    expect(turn.signal.aborted).toBe(false);
    await turn.emit({ type: "stepEnded" });
    expect(turn.signal.aborted).toBe(true);
  });

  it("fences a harness that ignores the abort, and rejects its later reports", async () => {
    const { host, turn, stop } = await startTurn({
      harness: createMockHarness(steerableCapabilities, { ignoresAbort: true }),
      stopDeadlineMs: 20,
    });
    await turn.deliver();
    await turn.emit(toolCall);
    await stop();
    expect(await host.waitForEvent("turnEnded")).toMatchObject({ reason: TurnEndReason.STOPPED });
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.UNKNOWN });

    const { sequence } = await host.getSnapshot();
    await expect(turn.emit({ type: "text", text: "late" })).rejects.toThrow("is no longer current");
    await expect(turn.take()).rejects.toThrow("is no longer current");
    turn.finish();
    expect((await host.getSnapshot()).sequence).toBe(sequence);
  });

  it("cancels an open approval, so that a late answer does not run the tool", async () => {
    const { host, turn, stop } = await startTurn();
    await turn.emit(toolCall);
    const approved = turn.approve("c");
    const { id: approvalId } = await host.waitForEvent("approvalRequested");
    await stop();
    expect(await approved).toBe(false);
    expect(await host.rpc.answerApproval({ sessionId: "s", approvalId, approved: true })).toMatchObject({
      answer: { approved: false, cancelled: true },
    });
    expect(await host.waitForEvent("toolResult")).toMatchObject({ outcome: ToolOutcome.SKIPPED });
  });
});

it("passes a denial's note to the harness, and calls forget when the session is deleted", async () => {
  const erasedKeys = [];
  const { host, turn } = await startTurn({
    harness: { ...createMockHarness(), forget: async (key) => erasedKeys.push(key) },
  });
  await turn.emit(toolCall, { type: "returned", messageIds: ["open"], mayHaveBeenSeen: true });
  expect(await host.getMessage("open")).toMatchObject({ mayHaveBeenSeen: true });
  const approved = turn.approve("c");
  const { id: approvalId } = await host.waitForEvent("approvalRequested");
  await host.rpc.answerApproval({ sessionId: "s", approvalId, approved: false, note: "Too risky." });
  expect([await approved, turn.denialOf("c")]).toEqual([
    false,
    { output: expect.stringContaining("Too risky."), hasNote: true },
  ]);
  await host.rpc.deleteSession({ sessionId: "s" });
  expect(erasedKeys).toEqual([{ tenant: "", sessionId: "s" }]);
});

it("resumes a turn whose harness lost its process, up to the maximum number of resumes", async () => {
  const { host, turn } = await startTurn();
  turn.fail(new HarnessLostError());
  for (let resumeCount = 0; resumeCount < 3; resumeCount++) {
    const resumedTurn = await host.harness.next();
    expect(resumedTurn).toMatchObject({ turnId: turn.turnId, input: [{ id: "open" }] });
    resumedTurn.fail(new HarnessLostError());
  }
  expect(await host.waitForEvent("turnEnded")).toMatchObject({ failure: { code: "host_crashed" } });
  expect(await host.describeQueue()).toEqual(["open HELD"]);
});

it("resumes a turn after a failed store read, and logs no harness error", async () => {
  const store = { ...createMemoryStore(), getFile: () => Promise.reject(new Error("The disk is gone.")) };
  const { host, turn } = await startTurn({
    store,
    harness: createMockHarness(steerableCapabilities, { ignoresAbort: true }),
  });
  await turn.file("picture").catch(turn.fail);
  const resumedTurn = await host.harness.next();
  expect(resumedTurn).toMatchObject({ turnId: turn.turnId, input: [{ id: "open" }] });
  expect(host.logs).toMatchObject([{ message: "A turn could not read the store." }]);
  resumedTurn.finish();
});

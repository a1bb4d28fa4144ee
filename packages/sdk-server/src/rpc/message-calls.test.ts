import { Code } from "@connectrpc/connect";
import { Fallback, MessageState, Mode, QueueAction, textOf } from "@midturn/protocol";
import { describe, expect, it, vi } from "vitest";
import { createFilePart, createTextPart, getRefusal, startHost } from "../testing/test-host.js";

const sessionId = "s";
const pngPart = createFilePart({ mediaType: "image/png", name: "a.png", data: Uint8Array.of(1, 2, 3) });

async function startBusyHost(options) {
  const host = await startHost(options);
  const { turnId } = await host.send("open");
  const turn = await host.harness.next();
  await turn.deliver();
  let requestCount = 0;
  const update = async (messageId, changeKind, value = {}, fields = {}) => {
    const { revision } = await host.getMessage(messageId);
    const request = {
      sessionId,
      messageId,
      requestId: `r${requestCount++}`,
      revision,
      change: { case: changeKind, value },
      ...fields,
    };
    return (await host.rpc.updateMessage(request)).message;
  };
  return { ...host, turn, turnId, update };
}

describe("a retried send", () => {
  it("returns the message's current state, and conflicts if the request differs", async () => {
    const host = await startBusyHost();
    const request = { mode: Mode.STEER, turnId: host.turnId, metadata: { a: "1", b: "2" } };
    await host.send("m", request);
    await host.update("m", "edit", { content: [createTextPart("edited")] });

    const equivalentRequest = {
      sessionId,
      messageId: "m",
      content: [createTextPart("m")],
      turnId: host.turnId,
      fallback: Fallback.QUEUE,
      metadata: { b: "2", a: "1" },
    };
    expect(textOf((await host.rpc.steer(equivalentRequest)).message)).toBe("edited");
    for (const differingFields of [
      { content: [createTextPart("edited")] },
      { mode: Mode.QUEUE },
      { metadata: {} },
      { fallback: Fallback.FAIL },
    ]) {
      expect(await getRefusal(host.send("m", { ...request, ...differingFields }))).toMatchObject({
        code: Code.AlreadyExists,
        reason: "message_conflict",
      });
    }
  });

  it("stays withdrawn if WithdrawMessage arrived before the send", async () => {
    const host = await startHost();
    await host.rpc.withdrawMessage({ sessionId, messageId: "m" });
    expect(await host.send("m")).toMatchObject({ state: MessageState.WITHDRAWN });
    expect((await host.getSnapshot()).turn).toBeUndefined();
  });
});

describe("message and queue updates", () => {
  it("moves, holds and releases messages, and changes their mode", async () => {
    const host = await startBusyHost();
    for (const id of ["a", "b", "c", "d"]) await host.send(id, { mode: Mode.QUEUE });
    await host.update("d", "move", { beforeMessageId: "b" });
    await host.update("a", "move");
    await host.update("b", "hold");
    await host.update("c", "changeMode", { mode: Mode.STEER });
    expect(await host.describeQueue()).toEqual(["c STEERING", "d QUEUED", "b HELD", "a QUEUED"]);
    expect(await getRefusal(host.update("a", "move", { beforeMessageId: "c" }))).toMatchObject({
      reason: "move_across_groups",
    });
    expect(await host.update("b", "release")).toMatchObject({ state: MessageState.QUEUED, revision: 3 });
  });

  it("changes a released steer back to STEERING, without treating it as its own earlier message", async () => {
    const host = await startBusyHost();
    await host.send("m");
    await host.update("m", "hold");
    await host.update("m", "release");
    expect(await host.update("m", "changeMode", { mode: Mode.STEER })).toMatchObject({
      state: MessageState.STEERING,
    });
  });

  it("refuses a stale or late update, and returns the current message", async () => {
    const host = await startBusyHost();
    await host.send("m");
    await host.update("m", "edit", { content: [createTextPart("new")] });
    expect(await getRefusal(host.update("m", "hold", {}, { revision: 1 }))).toMatchObject({
      reason: "revision_conflict",
      message: { revision: 2 },
    });
    await host.turn.take();
    expect(await getRefusal(host.update("m", "hold"))).toMatchObject({
      reason: "too_late",
      message: { state: MessageState.PROCESSING },
    });
  });

  it("applies a requestId once, even after the queue has changed", async () => {
    const host = await startBusyHost();
    const updateQueue = (action = QueueAction.CLEAR) =>
      host.rpc.updateQueue({ sessionId, requestId: "r", action });
    await host.send("a");
    await updateQueue();
    await host.send("b");
    expect((await updateQueue()).messages).toMatchObject([{ id: "a", state: MessageState.WITHDRAWN }]);
    expect(await host.describeQueue()).toEqual(["b STEERING"]);
    expect(await getRefusal(updateQueue(QueueAction.HOLD))).toMatchObject({ reason: "request_conflict" });
  });
});

describe("files", () => {
  it("are stored once, referenced by id, and preserved by an edit", async () => {
    const host = await startBusyHost();
    const [storedPart] = (await host.send("m", { content: [pngPart] })).content;
    expect(storedPart.part.value).toMatchObject({ name: "a.png", size: 3, data: new Uint8Array() });
    const { id } = storedPart.part.value;
    expect(
      (await host.update("m", "edit", { content: [createTextPart("look"), storedPart] })).content[1],
    ).toEqual(storedPart);
    expect([...(await host.rpc.getFile({ sessionId, fileId: id })).data]).toEqual([1, 2, 3]);
    expect([...(await host.turn.file(id))]).toEqual([1, 2, 3]);

    await host.rpc.createSession({ sessionId: "other" });
    expect(await getRefusal(host.send("m", { sessionId: "other", content: [storedPart] }))).toMatchObject({
      reason: "file_not_found",
    });
  });

  it("are refused if the agent does not accept the media type", async () => {
    const host = await startHost();
    const zipPart = createFilePart({ mediaType: "application/zip", data: Uint8Array.of(1) });
    expect(await getRefusal(host.send("m", { content: [zipPart] }))).toMatchObject({
      reason: "media_type_unsupported",
    });
  });
});

describe("limits", () => {
  it("accept a value at the limit, and refuse one above it", async () => {
    const host = await startBusyHost({
      limits: { maxTextBytes: 4, maxFileBytes: 3, maxParts: 2, maxMetadataBytes: 3 },
    });
    await host.send("fits", { content: [createTextPart("éé"), pngPart], metadata: { k: "é" } });
    for (const oversizedFields of [
      { content: [createTextPart("éée")] },
      { content: [pngPart, pngPart] },
      { content: [createTextPart("a"), createTextPart("b"), createTextPart("c")] },
      { metadata: { k: "ée" } },
    ]) {
      expect(await getRefusal(host.send("over", oversizedFields))).toMatchObject({
        code: Code.ResourceExhausted,
        reason: "limit_exceeded",
      });
    }
  });

  it("evict nothing from a full queue, and still allow retries, withdrawals and stops", async () => {
    const host = await startBusyHost({ limits: { maxQueueDepth: 2 } });
    for (const id of ["a", "b", "b"]) await host.send(id);
    expect(await getRefusal(host.send("c"))).toMatchObject({ reason: "queue_full" });
    await host.rpc.stopTurn({ sessionId, turnId: host.turnId });
    await host.rpc.withdrawMessage({ sessionId, messageId: "a" });
    expect(await host.describeQueue()).toEqual(["b HELD"]);
  });
});

describe("the input hook", () => {
  const rejectSecrets = ({ content }) =>
    JSON.stringify(content).includes("secret") ? { reject: "No secrets." } : undefined;

  it("runs for every mode and for edits, and rejected input is not stored", async () => {
    const host = await startBusyHost({ onInput: rejectSecrets });
    await host.send("waiting");
    const { sequence } = await host.getSnapshot();
    const content = [createTextPart("a secret")];
    const calls = [
      ...[Mode.UNSPECIFIED, Mode.QUEUE, Mode.STEER, Mode.INTERRUPT, Mode.IF_IDLE].map(
        (mode) => () => host.send("m", { mode, content }),
      ),
      () => host.rpc.steer({ sessionId, messageId: "m", turnId: host.turnId, content }),
      () => host.update("waiting", "edit", { content }),
    ];
    for (const call of calls)
      expect(await getRefusal(call())).toMatchObject({
        reason: "input_rejected",
        errorMessage: "No secrets.",
      });
    expect((await host.getSnapshot()).sequence).toBe(sequence);
  });

  it("can rewrite content, and does not run again for a retry", async () => {
    const onInput = vi.fn(({ principal }) => ({
      content: [createTextPart(`${principal.sender} ${onInput.mock.calls.length}`)],
    }));
    const host = await startHost({ onInput });
    expect([textOf(await host.send("m")), textOf(await host.send("m"))]).toEqual(["owner 1", "owner 1"]);
    expect(onInput).toHaveBeenCalledTimes(1);
  });

  it("stores nothing when it throws, and its error is only logged", async () => {
    const host = await startHost({ onInput: () => Promise.reject(new Error("db password")) });
    expect(await getRefusal(host.send("m"))).toMatchObject({
      code: Code.Internal,
      errorMessage: "internal error",
    });
    expect(await host.describeQueue()).toEqual([]);
    expect(host.logs).toMatchObject([{ call: "SendMessage", error: expect.stringContaining("db password") }]);
  });
});

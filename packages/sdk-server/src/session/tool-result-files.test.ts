import { ToolOutcome } from "@midturn/protocol";
import { expect, it, vi } from "vitest";
import { startHost } from "../testing/test-host.js";

const image = { mediaType: "image/png", name: "chart.png", data: Uint8Array.of(1, 2, 3) };
const result = { type: "toolResult", callId: "c", outcome: ToolOutcome.OK, output: "done" };

async function startToolCall(options) {
  const host = await startHost(options);
  await host.send("open");
  const turn = await host.harness.next();
  await turn.emit({ type: "toolCall", id: "c", name: "work", arguments: "{}" });
  return { host, turn };
}

it("stores a tool result's files by reference, and erases them with the session", async () => {
  const { host, turn } = await startToolCall();
  await turn.emit({ ...result, files: [image, image] });
  const { files } = await host.waitForEvent("toolResult");
  const reference = { mediaType: "image/png", name: "chart.png", size: 3, data: new Uint8Array() };
  expect(files).toMatchObject([reference, reference]);

  const fileId = files[0].id;
  const getFileSpy = vi.spyOn(host.store, "getFile");
  expect(await turn.file(fileId)).toEqual(image.data);
  expect([...(await host.rpc.getFile({ sessionId: "s", fileId })).data]).toEqual([1, 2, 3]);

  const [logId] = getFileSpy.mock.lastCall;
  expect(await host.store.getFileSize(logId, fileId)).toBe(3);
  await host.rpc.deleteSession({ sessionId: "s" });
  expect(await host.store.getFileSize(logId, fileId)).toBeUndefined();
});

it("counts the files toward maxStepCharacters", async () => {
  const { host, turn } = await startToolCall({ limits: { maxStepCharacters: 10_000 } });
  const files = [{ ...image, data: new Uint8Array(10_000) }];
  await expect(turn.emit({ ...result, files })).rejects.toThrow("report rejected");
  expect((await host.waitForEvent("turnEnded")).failure.message).toContain("maxStepCharacters");
});

it("rejects a file without a media type", async () => {
  const { turn } = await startToolCall();
  await expect(turn.emit({ ...result, files: [{ ...image, mediaType: "" }] })).rejects.toThrow("mediaType");
});

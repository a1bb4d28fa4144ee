import { Readable } from "node:stream";
import { expect, test } from "vitest";
import { decodeFrames, encodeFrame } from "./framing.js";

const decodeChunks = (chunks) => Array.fromAsync(decodeFrames(Readable.from(chunks)));

test("decodes the same messages for every chunk size", async () => {
  const messages = [{ text: "größer 😀\r\n\r\n" }, {}, { id: 3 }];
  const bytes = Buffer.from(messages.map(encodeFrame).join(""));
  for (let size = 1; size <= bytes.length; size++) {
    const chunks = Array.from({ length: Math.ceil(bytes.length / size) }, (_, index) =>
      bytes.subarray(index * size, (index + 1) * size),
    );
    expect(await decodeChunks(chunks)).toEqual(messages);
  }
});

test("rejects a frame without Content-Length", async () => {
  await expect(decodeChunks([Buffer.from("Other: 2\r\n\r\n{}")])).rejects.toThrow("no Content-Length header");
});

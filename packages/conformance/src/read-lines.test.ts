import { once } from "node:events";
import { PassThrough } from "node:stream";
import { expect, test } from "vitest";
import { readLines } from "./read-lines.js";

test("splits only at LF, across chunk boundaries, and emits an unterminated last line", async () => {
  const stream = new PassThrough();
  const lines = [];
  readLines(stream, (line) => lines.push(line));
  for (const byte of Buffer.from("a\u2028b\u2029c\r\n\n🙂")) stream.write(Buffer.of(byte));
  await once(stream.end(), "end");
  expect(lines).toEqual(["a\u2028b\u2029c\r", "", "🙂"]);
});

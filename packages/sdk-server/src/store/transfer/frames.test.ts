import { Readable } from "node:stream";
import { crc32 } from "node:zlib";
import { create } from "@bufbuild/protobuf";
import { expect, it } from "vitest";
import { ExportPartSchema } from "../../gen/midturn/store/v1/export_pb.js";
import { collectStream } from "../../testing/test-host.js";
import { formatVersion } from "../format.js";
import { ImportError, readFrames, writeFrames } from "./frames.js";

const parts = ["a", "b", "c"].map((logId) => create(ExportPartSchema, { head: { logId, saved: "state" } }));
const writtenChunks = [];
await writeFrames(Readable.from(parts), async (bytes) => void writtenChunks.push(bytes));
const file = Buffer.concat(writtenChunks);
const readParts = async (...chunks) => collectStream(await readFrames(Readable.from(chunks)));

it("round-trips parts, regardless of chunk boundaries", async () => {
  expect(await readParts(file)).toEqual(parts);
  expect(await readParts(...[...file].map((byte) => Uint8Array.of(byte)))).toEqual(parts);
});

it("refuses a file that is truncated or modified at any byte", async () => {
  for (const index of file.keys()) {
    await expect(readParts(file.subarray(0, index))).rejects.toThrow(ImportError);
    await expect(readParts(file.with(index, file[index] ^ 0x80))).rejects.toThrow(
      /damaged|not a Midturn export/,
    );
  }
});

it("refuses a file with a missing part, reordered parts or trailing data", async () => {
  const [header, a, b, c, end] = writtenChunks;
  await expect(readParts(header, a, c, end)).rejects.toThrow("damaged");
  await expect(readParts(header, b, a, c, end)).rejects.toThrow("damaged");
  await expect(readParts(file, file)).rejects.toThrow("trailing data");
});

it("refuses a header with a newer format version", async () => {
  const header = Buffer.from(writtenChunks[0]);
  header.writeUInt32BE(formatVersion + 1, header.length - 8);
  header.writeUInt32BE(crc32(header.subarray(-8, -4)), header.length - 4);
  await expect(readFrames(Readable.from([header]))).rejects.toThrow(`has format ${formatVersion + 1}`);
});

import { crc32 } from "node:zlib";
import { fromBinary, toBinary } from "@bufbuild/protobuf";
import { type ExportPart, ExportPartSchema } from "../../gen/midturn/store/v1/export_pb.js";
import { formatNewerVersionMessage, formatVersion } from "../format.js";

/** An export file is invalid, or conflicts with the destination store. The store is unchanged. */
export class ImportError extends Error {
  override readonly name = "ImportError";
}

/** Receives the next bytes of an export, and resolves when it can accept more. */
export type ByteSink = (bytes: Uint8Array) => Promise<void>;

const signature = Buffer.from("midturn export\n");

/** Writes parts in the export file's framing. Each field is followed by the running CRC-32 of all fields. */
export async function writeFrames(parts: AsyncIterable<ExportPart>, write: ByteSink): Promise<void> {
  let checksum = 0;
  function appendChecksum(field: Uint8Array): Uint8Array[] {
    checksum = crc32(field, checksum);
    return [field, encodeUint32(checksum)];
  }

  await write(Buffer.concat([signature, ...appendChecksum(encodeUint32(formatVersion))]));
  for await (const part of parts) {
    const bytes = toBinary(ExportPartSchema, part);
    await write(Buffer.concat([...appendChecksum(encodeUint32(bytes.length)), ...appendChecksum(bytes)]));
  }
  await write(Buffer.concat(appendChecksum(encodeUint32(0))));
}

/** Validates an export's header, and returns its parts. Each length and part is checksummed before use. */
export async function readFrames(source: AsyncIterable<Uint8Array>): Promise<AsyncIterable<ExportPart>> {
  const readBytes = createByteReader(source);
  let checksum = 0;

  async function readCheckedField(length: number): Promise<Buffer> {
    const bytes = await readBytes(length + 4);
    if (bytes.length < length + 4) throw new ImportError("The file is truncated.");
    const field = bytes.subarray(0, length);
    checksum = crc32(field, checksum);
    if (checksum !== bytes.readUInt32BE(length))
      throw new ImportError("The file is damaged: checksum mismatch.");
    return field;
  }
  const readUint32 = async () => (await readCheckedField(4)).readUInt32BE();

  async function* generateParts(): AsyncIterable<ExportPart> {
    for (let length = await readUint32(); length > 0; length = await readUint32()) {
      yield fromBinary(ExportPartSchema, await readCheckedField(length));
    }
    if ((await readBytes(1)).length > 0)
      throw new ImportError("The file has trailing data after the end of the export.");
  }

  if (!signature.equals(await readBytes(signature.length)))
    throw new ImportError("The file is not a Midturn export.");
  const version = await readUint32();
  if (version > formatVersion) throw new ImportError(formatNewerVersionMessage("The file", version));
  return generateParts();
}

function encodeUint32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** Creates a function that reads exactly `length` bytes, or fewer at the end of `source`. */
function createByteReader(source: AsyncIterable<Uint8Array>): (length: number) => Promise<Buffer> {
  const chunks = source[Symbol.asyncIterator]();
  let unreadBytes: Uint8Array = new Uint8Array();
  return async (length) => {
    const slices: Uint8Array[] = [];
    for (let remainingBytes = length; remainingBytes > 0;) {
      if (unreadBytes.length === 0) {
        const next = await chunks.next();
        if (next.done) break;
        unreadBytes = next.value;
      }
      const slice = unreadBytes.subarray(0, remainingBytes);
      slices.push(slice);
      unreadBytes = unreadBytes.subarray(slice.length);
      remainingBytes -= slice.length;
    }
    return Buffer.concat(slices);
  };
}

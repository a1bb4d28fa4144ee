import { fromBinary, type UnknownField } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { type SessionEvent, SessionEventSchema, StreamSessionsResponseSchema } from "@midturn/protocol";
import { tryDecode } from "./decode-record.js";

/**
 * Splits one `EventBatch`, or several concatenated ones, into length-prefixed events.
 *
 * @throws {StoreError} If the framing is corrupt.
 */
export function splitBatch(bytes: Uint8Array): Uint8Array[] {
  return tryDecode("A stored event batch of this session", () => {
    const events: Uint8Array[] = [];
    // A plain `Uint8Array`, because `Buffer.subarray` is slower.
    const reader = new BinaryReader(new Uint8Array(bytes.buffer, bytes.byteOffset, bytes.length));
    while (reader.pos < reader.len) events.push(reader.skip(reader.tag()[1]));
    if (events.length === 0) throw new Error("The batch is empty.");
    return events;
  });
}

/**
 * Decodes an event that `splitBatch` returned.
 *
 * @throws {StoreError} If the event is corrupt.
 */
export function decodeEvent(encoded: Uint8Array): SessionEvent {
  return tryDecode("A stored event of this session", () =>
    fromBinary(SessionEventSchema, new BinaryReader(encoded).bytes()),
  );
}

/** Whether an event that `splitBatch` returned is `rewound`. It reads only the event's field tags. */
export function isEncodedRewind(encoded: Uint8Array): boolean {
  return tryDecode("A stored event of this session", () => {
    const reader = new BinaryReader(new BinaryReader(encoded).bytes());
    while (reader.pos < reader.len) {
      const [fieldNumber, wireType] = reader.tag();
      if (fieldNumber === SessionEventSchema.field.rewound.number) return true;
      reader.skip(wireType, fieldNumber);
    }
    return false;
  });
}

/** Wraps encoded events as the `events` field of a `StreamSessions` frame, which the encoder copies verbatim. */
export function toFrameFields(encoded: readonly Uint8Array[]): UnknownField[] {
  const { number: no } = StreamSessionsResponseSchema.field.events;
  return encoded.map((data) => ({ no, wireType: WireType.LengthDelimited, data }));
}

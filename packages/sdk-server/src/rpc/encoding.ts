import { isUtf8 } from "node:buffer";
import { type DescField, type DescMessage, fromBinary, ScalarType } from "@bufbuild/protobuf";
import { BinaryReader, WireType } from "@bufbuild/protobuf/wire";
import { createMalformedRequestError, createRefusal, RefusalError } from "../refusal.js";
import { checkLimit } from "../rules/content.js";

/** Whether a Connect, gRPC or gRPC-Web content type specifies JSON. */
export function isJsonType(contentType: string): boolean {
  return /^application\/([\w-]+\+)?json/.test(contentType);
}

/** Bounds on the decoded size of a request. */
export interface EncodingLimits {
  readonly maxValues: number;
  /** The maximum number of messages in the request's top-level lists, or 0 for no limit. */
  readonly maxImportEntries: number;
}

interface ValueCounts {
  valueCount: number;
  /** The number of messages in top-level lists. */
  entryCount: number;
}

/** Refuses a request that cannot be decoded, or that has so many values that decoding could exhaust memory. */
export function checkEncoding(
  schema: DescMessage,
  bytes: Uint8Array,
  isJson: boolean,
  { maxValues, maxImportEntries }: EncodingLimits,
): void {
  try {
    // Each value takes at least one byte, so the values of a small request need not be counted.
    if (bytes.length > (maxImportEntries || maxValues)) {
      const { valueCount, entryCount } = isJson
        ? countJsonValues(bytes, maxValues)
        : countBinaryValues(schema, bytes, maxValues);
      const isCountComplete = valueCount <= maxValues;
      checkLimit(
        "maxImportEntries",
        maxImportEntries,
        entryCount,
        isCountComplete ? "entries" : "or more entries",
      );
      if (!isCountComplete)
        throw createRefusal("limit_exceeded", `The request has more than ${maxValues} values.`);
    }
    // Connect rejects invalid JSON, but silently replaces invalid UTF-8.
    if (!isJson) fromBinary(schema, bytes);
    else if (!isUtf8(bytes)) throw new Error("it is not UTF-8");
  } catch (error) {
    throw error instanceof RefusalError ? error : createMalformedRequestError((error as Error).message);
  }
}

const [quoteMark, backslash, comma, openBracket, closeBracket, openBrace, closeBrace] =
  Buffer.from('"\\,[]{}');

/** Counts the values in a JSON document. Like `countBinaryValues`, it stops once the count exceeds `maxCount`. */
function countJsonValues(bytes: Uint8Array, maxCount: number): ValueCounts {
  let [valueCount, entryCount, depth] = [0, 0, 0];
  for (let index = 0, inString = false; index < bytes.length && valueCount <= maxCount; index++) {
    const byte = bytes[index];
    if (byte === quoteMark) inString = !inString;
    else if (inString) index += byte === backslash ? 1 : 0;
    else if (byte === comma) valueCount++;
    else if (byte === closeBracket || byte === closeBrace) depth--;
    else if (byte === openBracket || byte === openBrace) {
      if (depth++ === 2) entryCount++;
      valueCount++;
    }
  }
  return { valueCount, entryCount };
}

function countBinaryValues(schema: DescMessage, bytes: Uint8Array, maxCount: number): ValueCounts {
  let [valueCount, entryCount] = [0, 0];
  for (
    const reader = new BinaryReader(bytes);
    reader.pos < reader.len && valueCount <= maxCount;
    valueCount++
  ) {
    const [fieldNumber, wireType] = reader.tag();
    const field = schema.fields.find((candidate) => candidate.number === fieldNumber);
    // The decoder uses the field's declared type, so it would read different values than are counted here.
    if (field && wireType !== getWireType(field))
      throw new Error(`${field.jsonName} has the wrong wire type`);
    if (field?.message) {
      valueCount += countBinaryValues(field.message, reader.bytes(), maxCount - valueCount).valueCount;
      if (field.fieldKind === "list") entryCount++;
    } else reader.skip(wireType, fieldNumber);
  }
  return { valueCount, entryCount };
}

/** Requests have no `float`, fixed-width integer or packed repeated fields. */
function getWireType({ fieldKind, scalar }: DescField): WireType {
  if (fieldKind === "enum") return WireType.Varint;
  if (fieldKind !== "scalar" || scalar === ScalarType.STRING || scalar === ScalarType.BYTES)
    return WireType.LengthDelimited;
  return scalar === ScalarType.DOUBLE ? WireType.Bit64 : WireType.Varint;
}

import { type DescMessage, fromBinary, isFieldSet, type MessageShape } from "@bufbuild/protobuf";
import { type SessionRecord, SessionRecordSchema } from "../records.js";
import { quoteText } from "../refusal.js";
import { StoreError } from "./errors.js";
import type { SessionKey } from "./store.js";

/**
 * Decodes a stored record. A valid record always has its first field set, so a record without it is corrupt.
 *
 * @throws {StoreError} With the reason `data_corrupt`.
 */
export function decodeRecord<Desc extends DescMessage>(schema: Desc, bytes: Uint8Array): MessageShape<Desc> {
  return tryDecode(`A stored ${schema.name} of this session`, () => {
    const record = fromBinary(schema, bytes);
    const [firstField] = schema.fields;
    if (firstField && !isFieldSet(record, firstField)) throw new Error(`${firstField.name} is missing.`);
    return record;
  });
}

/**
 * Decodes the head of the session `key`.
 *
 * @throws {StoreError} With the reason `data_corrupt`, also if the record decodes to another session.
 */
export function decodeHead({ tenant, sessionId }: SessionKey, bytes: Uint8Array): SessionRecord {
  return tryDecode(`The stored record of session ${quoteText(sessionId)}`, () => {
    const head = fromBinary(SessionRecordSchema, bytes);
    if (head.logId && head.tenant === tenant && head.session?.id === sessionId) return head;
    throw new Error("Its log id is missing, or its key differs from its row's.");
  });
}

/** Runs `decode`, and converts its failure to a `StoreError` that names `subject`. */
export function tryDecode<Result>(subject: string, decode: () => Result): Result {
  try {
    return decode();
  } catch (cause) {
    throw new StoreError("data_corrupt", `${subject} is corrupt.`, cause);
  }
}

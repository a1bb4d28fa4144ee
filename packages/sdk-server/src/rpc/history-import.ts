import { clone } from "@bufbuild/protobuf";
import {
  type Capabilities,
  ContentPartSchema,
  type CreateSessionRequest,
  type FilePart,
  hasFeature,
  Mode,
  type TranscriptEntry,
  type UserMessage,
} from "@midturn/protocol";
import type { HostLimits } from "../limits.js";
import {
  createNotFoundError,
  createRefusal,
  createUnsupportedFeatureError,
  quoteText,
  RefusalError,
} from "../refusal.js";
import { checkContent, checkLimit, checkMetadata, computeFileId, getFileParts } from "../rules/content.js";
import type { SessionState } from "../rules/state.js";
import type { ImportedHistory } from "../session/imported-log.js";
import { findMessageEntry } from "../session/message-entry.js";
import { comparePositions, type EntryPosition, getEntryPosition, type Store } from "../store/store.js";
import type { Access } from "./access.js";
import type { Principal } from "./auth.js";
import type { Backend } from "./backend.js";
import { applyInputHook, checkTextEncoding } from "./input.js";
import { iterateEntries } from "./paging.js";

/**
 * Admits a request's `history`, which has passed its schema: checks limits, senders and media types, applies
 * `onInput`, and moves the file data out of the entries, which it mutates.
 *
 * @throws A refusal whose message starts with the index of the entry.
 */
export async function admitHistory(
  { limits, onInput }: Backend,
  principal: Principal,
  { sessionId, history }: CreateSessionRequest,
  capabilities: Capabilities,
): Promise<ImportedHistory> {
  checkImportSize(limits, history.length, countBytes(history));
  const files = new Map<string, Uint8Array>();
  for (const [index, entry] of history.entries()) {
    try {
      const message = entry.entry.case === "message" ? entry.entry.value : undefined;
      if (message) {
        assignSender(message, principal);
        const { id: messageId, content, metadata, options } = message;
        const input = { principal, sessionId, messageId, content, metadata, options };
        // Cloned, because the hook can return the same part for several messages.
        if (onInput)
          message.content = (await applyInputHook(onInput, input)).map((part) =>
            clone(ContentPartSchema, part),
          );
      }
      for (const file of getEntryFiles(entry)) extractFileData(file, files);
      if (message) checkMessage(message, capabilities, files);
    } catch (error) {
      throw addLocation(error, `history[${index}]`);
    }
  }
  return { entries: history.map((entry) => ({ entry })), files };
}

/**
 * Reads the transcript that a fork copies, with its files. It stops reading once a limit is exceeded.
 *
 * @throws `message_not_found` if `beforeMessageId` is set, and is not in the transcript.
 */
export async function readForkHistory(
  { limits, sessions: { store } }: Backend,
  access: Access,
  source: SessionState,
  beforeMessageId: string,
  agent: { readonly id: string; readonly capabilities: Capabilities },
): Promise<ImportedHistory> {
  const endPosition = await findForkEnd(store, source, beforeMessageId);
  // Provider data is opaque, and only the harness that stored it can read it.
  const isSameAgent = agent.id === source.session.agentId;
  const entries: { entry: TranscriptEntry; providerData: string }[] = [];
  const files = new Map<string, Uint8Array>();
  let byteCount = 0;
  function addBytes(addedBytes: number): void {
    byteCount += addedBytes;
    checkImportSize(limits, entries.length, byteCount, "or more ");
    access.reserveBytes(addedBytes);
  }

  for await (const record of iterateEntries(store, source.logId, { toward: "newer" })) {
    if (comparePositions(getEntryPosition(record), endPosition) >= 0) break;
    const entry = record.entry as TranscriptEntry;
    entries.push({ entry, providerData: isSameAgent ? record.providerData : "" });
    addBytes(countBytes(entry));
    for (const { id, size } of getEntryFiles(entry)) {
      if (files.has(id)) continue;
      addBytes(size);
      const data = await store.getFile(source.logId, id);
      if (!data) throw createNotFoundError("file", id);
      files.set(id, data);
    }
    if (isSameAgent || entry.entry.case !== "message") continue;
    try {
      checkMessage(entry.entry.value, agent.capabilities, files);
    } catch (error) {
      throw addLocation(error, `Message ${quoteText(entry.entry.value.id)} of forkFrom`);
    }
  }
  return { entries, files };
}

/** Returns the position of the first entry that a fork does not copy. */
async function findForkEnd(
  store: Store,
  source: SessionState,
  beforeMessageId: string,
): Promise<EntryPosition> {
  if (!beforeMessageId) return [source.run?.startSequence ?? source.sequence + 1, 0, 0];
  const messageRecord = await store.getMessage(source.logId, beforeMessageId);
  const entry = messageRecord && (await findMessageEntry(store, source, messageRecord));
  if (entry) return getEntryPosition(entry);
  const message = `forkFrom.beforeMessageId ${quoteText(beforeMessageId)} is not in the source's transcript.`;
  throw createRefusal("message_not_found", message);
}

function checkImportSize(limits: HostLimits, entryCount: number, byteCount: number, qualifier = ""): void {
  checkLimit("maxImportEntries", limits.maxImportEntries, entryCount, `${qualifier}entries`);
  checkLimit("maxImportBytes", limits.maxImportBytes, byteCount, `${qualifier}bytes of text and files`);
}

/** Returns the size of every string and byte array in a decoded message, including the keys of its maps. */
function countBytes(value: unknown): number {
  if (typeof value === "string" || value instanceof Uint8Array) return Buffer.byteLength(value);
  if (typeof value !== "object" || !value) return 0;
  const isMap = !Array.isArray(value) && !("$typeName" in value) && !("case" in value);
  let byteCount = 0;
  for (const [key, field] of Object.entries(value)) {
    if (isMap) byteCount += Buffer.byteLength(key);
    if (key !== "$typeName" && key !== "case") byteCount += countBytes(field);
  }
  return byteCount;
}

function assignSender(message: UserMessage, { sender, mayImportSenders }: Principal): void {
  if (message.sender && message.sender !== sender && !mayImportSenders) {
    const errorMessage = `Importing a message of another sender, ${quoteText(message.sender)}, requires a principal with mayImportSenders.`;
    throw createRefusal("permission_denied", errorMessage);
  }
  // A context message with an empty `sender` was created by the harness.
  if (message.mode !== Mode.CONTEXT || !mayImportSenders) message.sender ||= sender;
}

function checkMessage(
  message: UserMessage,
  capabilities: Capabilities,
  files: ImportedHistory["files"],
): void {
  // Without the feature, the model would read a context message as a user's.
  if (message.mode === Mode.CONTEXT && !hasFeature(capabilities, "context_messages"))
    throw createUnsupportedFeatureError(["context_messages"]);
  checkContent(message.content, capabilities);
  checkMetadata(message.metadata, capabilities);
  for (const file of getFileParts(message.content)) checkTextEncoding(file, files.get(file.id) as Uint8Array);
}

/** Moves a file's data to `files`, and sets its `id` and `size`. */
function extractFileData(file: FilePart, files: Map<string, Uint8Array>): void {
  const { name, data } = file;
  const id = computeFileId(data);
  if (data.length === 0 && file.id && file.id !== id) {
    const errorMessage = `The file ${quoteText(name)} has an id and no data. An imported file must contain its data.`;
    throw createRefusal("invalid_request", errorMessage);
  }
  files.set(id, data);
  Object.assign(file, { id, size: data.length, data: new Uint8Array() });
}

function getEntryFiles({ entry }: TranscriptEntry): FilePart[] {
  if (entry.case === "message") return getFileParts(entry.value.content);
  if (entry.case !== "step") return [];
  const outputFiles = entry.value.parts.flatMap(({ part }) => (part.case === "file" ? [part.value] : []));
  return [...outputFiles, ...entry.value.results.flatMap(({ files }) => files)];
}

/** Prefixes a refusal's message with the entry that caused it. */
function addLocation(error: unknown, location: string): unknown {
  return error instanceof RefusalError
    ? createRefusal(error.reason, `${location}: ${error.message}`, error.detail)
    : error;
}

import { hash } from "node:crypto";
import {
  type Capabilities,
  type ContentPart,
  type FilePart,
  hasFeature,
  matchesMediaType,
  type UserMessage,
} from "@midturn/protocol";
import { createRefusal, createUnsupportedFeatureError, quoteText } from "../refusal.js";

/** Returns the file parts of a message's content. */
export function getFileParts(content: readonly ContentPart[]): FilePart[] {
  return content.flatMap(({ part }) => (part.case === "file" ? [part.value] : []));
}

/** Returns a file's id: the hash of its data, so that identical data is stored once. */
export function computeFileId(data: Uint8Array): string {
  return hash("sha256", data, "base64url");
}

/** Refuses content that exceeds a limit, or has a media type that the agent does not accept. */
export function checkContent(content: readonly ContentPart[], capabilities: Capabilities): void {
  const { limits, mediaTypes } = capabilities;
  const files = getFileParts(content);
  const texts = content.flatMap(({ part }) => (part.case === "text" ? [part.value] : []));
  checkLimit("maxParts", limits?.maxParts, content.length, "parts");
  checkLimit("maxTextBytes", limits?.maxTextBytes, getByteLength(texts), "bytes of text");
  checkLimit(
    "maxFileBytes",
    limits?.maxFileBytes,
    computeSum(files.map(({ size }) => size)),
    "bytes of files",
  );

  if (files.length > 0 && !hasFeature(capabilities, "files")) throw createUnsupportedFeatureError(["files"]);
  const unsupportedFile = files.find(({ mediaType }) => !matchesMediaType(mediaTypes, mediaType));
  if (unsupportedFile) {
    const message = `Unsupported mediaType ${quoteText(unsupportedFile.mediaType)}: this agent accepts ${mediaTypes.join(", ")}.`;
    throw createRefusal("media_type_unsupported", message);
  }
}

/** Whether the agent accepts each file of a message in the middle of a turn. */
export function isSteerable({ content }: UserMessage, { steerMediaTypes }: Capabilities): boolean {
  return getFileParts(content).every(({ mediaType }) => matchesMediaType(steerMediaTypes, mediaType));
}

/** Refuses metadata that exceeds `maxMetadataBytes`. */
export function checkMetadata(metadata: Record<string, string>, { limits }: Capabilities): void {
  checkLimit("maxMetadataBytes", limits?.maxMetadataBytes, getMetadataBytes(metadata), "bytes of metadata");
}

/** Refuses a change after which the queue would exceed `maxQueueBytes`. */
export function checkQueueBytes(bytes: number, { limits }: Capabilities): void {
  checkLimit("maxQueueBytes", limits?.maxQueueBytes, bytes, "bytes in the queue");
}

/** Returns the size that a message contributes toward `maxQueueBytes`. */
export function getQueuedBytes({ content, metadata }: Pick<UserMessage, "content" | "metadata">): number {
  const texts = content.map(({ part }) =>
    part.case === "file" ? part.value.name + part.value.mediaType : (part.value ?? ""),
  );
  return getByteLength(texts) + getMetadataBytes(metadata);
}

/** Throws `limit_exceeded` if `actual` exceeds `limit`. A limit of 0 or `undefined` means unlimited. */
export function checkLimit(limitName: string, limit: number | undefined, actual: number, unit: string): void {
  if (limit && actual > limit)
    throw createRefusal("limit_exceeded", `${limitName} exceeded: ${actual} ${unit}; the limit is ${limit}.`);
}

function getMetadataBytes(metadata: Record<string, string>): number {
  return getByteLength(Object.keys(metadata)) + getByteLength(Object.values(metadata));
}

function getByteLength(texts: string[]): number {
  return computeSum(texts.map((text) => Buffer.byteLength(text)));
}

function computeSum(values: number[]): number {
  return values.reduce((total, value) => total + value, 0);
}

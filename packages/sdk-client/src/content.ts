import { create } from "@bufbuild/protobuf";
import { type ContentPart, ContentPartSchema } from "@midturn/protocol";
import { createInvalidRequestError } from "./errors.js";

/** A file to attach. */
export interface Attachment {
  /** The file's bytes. Do not modify them until the message is acknowledged. */
  data: Uint8Array | Blob;
  /** Such as `image/png`. @defaultValue the Blob's type, or `application/octet-stream` */
  mediaType?: string;
  /** The display name. @defaultValue the File's name, if any */
  name?: string;
}

/** Text, a file, or a part of a stored message. A stored file part is not uploaded again. */
export type Part = string | Blob | Attachment | ContentPart;

/** A message's content. Empty strings are omitted, so a file can be sent without text. */
export type Content = Part | readonly Part[];

/** Copies `content` into an array of parts, omitting empty strings. */
export function toParts(content: Content): Part[] {
  return ([] as Part[]).concat(content).filter((part) => part !== "");
}

/** Converts `part` to its stored form: a file has a name, media type and size, but no bytes. */
export function toStoredPart(part: Part): ContentPart {
  if (typeof part === "string") return create(ContentPartSchema, { part: { case: "text", value: part } });
  const attachment = toAttachment(part);
  if (!attachment) return isContentPart(part) ? part : create(ContentPartSchema);
  const { data } = attachment;
  const blob: Partial<File> = data instanceof Blob ? data : { size: data.length };
  const mediaType = attachment.mediaType || blob.type || "application/octet-stream";
  const value = { mediaType, name: attachment.name ?? blob.name, size: blob.size };
  return create(ContentPartSchema, { part: { case: "file", value } });
}

/** Reads `parts` into request form, and estimates their size in bytes. */
export async function readParts(
  parts: readonly Part[],
): Promise<{ content: ContentPart[]; byteCount: number }> {
  const content = await Promise.all(parts.map(readPart));
  const sizes = content.map(({ part }) => (part.case === "file" ? part.value.data : part.value)?.length ?? 0);
  return { content, byteCount: sizes.reduce((sum, size) => sum + size, 0) };
}

async function readPart(source: Part, index: number): Promise<ContentPart> {
  const storedPart = toStoredPart(source);
  const { part } = storedPart;
  if (!part.case)
    throw createInvalidRequestError(
      `Part ${index + 1} is not a string, a Blob or { data: Uint8Array | Blob }.`,
    );
  if (part.case === "text") return storedPart;
  let data = toAttachment(source)?.data ?? part.value.data;
  try {
    if (data instanceof Blob) data = new Uint8Array(await data.arrayBuffer());
  } catch (error) {
    throw createInvalidRequestError(
      `The file in part ${index + 1} could not be read: ${(error as Error).message}`,
      error,
    );
  }
  return { ...storedPart, part: { case: "file", value: { ...part.value, data, size: 0 } } };
}

function toAttachment(part: Part): Attachment | undefined {
  if (part instanceof Blob) return { data: part };
  const data = (part as Partial<Attachment> | undefined)?.data;
  return data instanceof Blob || data instanceof Uint8Array ? (part as Attachment) : undefined;
}

function isContentPart(part: Part): part is ContentPart {
  return (part as Partial<ContentPart> | undefined)?.$typeName === ContentPartSchema.typeName;
}

import { matchesMediaType } from "@midturn/protocol";
import type { ToolResultFile } from "../../harness.js";
import { decodeTextAttachment, textMediaTypes } from "../../text-attachment.js";

/** A tool's output: text, or a sequence of texts and files. */
export type ToolContent = string | readonly (string | ToolContentFile)[];

/** A file in a tool's output, such as an image. */
export interface ToolContentFile {
  /** The bytes, base64 text, or a URL. A `data:` URL is decoded. Any other URL is passed to the model as text. */
  readonly data: Uint8Array | string | URL;
  /** @defaultValue the type of a `data:` URL, or else `application/octet-stream` */
  readonly mediaType?: string | undefined;
  /** A display name. @defaultValue "" */
  readonly name?: string | undefined;
}

/** A tool's output in its stored form. */
export interface EncodedContent {
  readonly output: string;
  readonly files: ToolResultFile[];
  /** Whether the tool returned only text, and `output` has all of it. */
  readonly isTextIntact: boolean;
}

/** In characters. A result that exceeds the context window would make every later request of the session fail. */
const maxOutputLength = 200_000;
const maxFileCount = 64;
const binaryMediaType = "application/octet-stream";

/** Magic numbers by media type, in hexadecimal. Providers reject a file whose bytes do not match its media type. */
const signatures = new Map([
  ["image/png", /^89504e470d0a1a0a/],
  ["image/jpeg", /^ffd8ff/],
  ["image/gif", /^47494638/],
  ["image/webp", /^52494646.{8}57454250/],
  ["application/pdf", /^255044462d/],
]);

/**
 * Converts a tool's output to its stored form. `output` has a line for each file, and is truncated to 200,000
 * characters. A file is omitted if the total size would exceed `maxFileBytes`.
 */
export function encodeToolContent(content: ToolContent, maxFileBytes: number): EncodedContent {
  const files: ToolResultFile[] = [];
  let remainingBytes = maxFileBytes;

  function formatPart(part: string | ToolContentFile): string {
    if (typeof part === "string") return part;
    const file = decodeFile(part);
    if (!file) return `[Link: ${part.data}]`;
    const { name, mediaType, data } = file;
    const text = formatAsText(file);
    if (text !== undefined) return text;
    const label = `${name ? `${name} ` : ""}(${mediaType}, ${data.length} bytes)`;
    if (data.length > remainingBytes || files.length === maxFileCount)
      return `[File omitted, because it exceeds the limit on the files of tool results: ${label}]`;
    remainingBytes -= data.length;
    files.push(file);
    return `[File: ${label}]`;
  }

  const text = typeof content === "string" ? content : content.map(formatPart).join("\n");
  const excessLength = text.length - maxOutputLength;
  const output =
    excessLength > 0
      ? `${text.slice(0, maxOutputLength)}\n[${excessLength} more characters were truncated.]`
      : text;
  const isText = typeof content === "string" || content.every((part) => typeof part === "string");
  return { output, files, isTextIntact: isText && excessLength <= 0 };
}

type DecodedFile = ToolResultFile & { readonly name: string };

/** Returns `undefined` for a URL that is not a `data:` URL. */
function decodeFile({ data, mediaType, name = "" }: ToolContentFile): DecodedFile | undefined {
  const source = data instanceof URL ? data.href : data;
  if (typeof source !== "string")
    return { name: name.slice(0, 256), mediaType: resolveMediaType(mediaType, source), data: source };
  const [prefix = "", urlMediaType] = /^data:([^;,]*)[^,]*;base64,/.exec(source) ?? [];
  if (!prefix && /^[a-z][a-z\d+.-]*:/i.test(source)) return undefined;
  const bytes = Buffer.from(source.slice(prefix.length), "base64");
  return decodeFile({ data: bytes, mediaType: mediaType || urlMediaType, name });
}

function resolveMediaType(declaredType: string | undefined, data: Uint8Array): string {
  const header = data.subarray(0, 12).toHex();
  for (const [mediaType, signature] of signatures) if (signature.test(header)) return mediaType;
  const mediaType = declaredType?.toLowerCase() ?? "";
  const [essence] = /^[\w.+-]{1,64}\/[\w.+-]{1,128}(?=;.{0,128}$|$)/.exec(mediaType) ?? [];
  return essence && !signatures.has(essence) ? mediaType : binaryMediaType;
}

function formatAsText(file: DecodedFile): string | undefined {
  if (!matchesMediaType(textMediaTypes, file.mediaType)) return undefined;
  try {
    return `[File: ${file.name || file.mediaType}]\n${decodeTextAttachment(file.mediaType, file.data)}`;
  } catch {
    // The bytes are not valid in the declared encoding, so they are stored as a file.
    return undefined;
  }
}

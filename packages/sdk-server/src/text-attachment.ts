import { MIMEType } from "node:util";
import type { FilePart } from "@midturn/protocol";

/** The media types that harnesses pass to a model as text. The host checks their encoding at admission. */
export const textMediaTypes: readonly string[] = ["text/*", "application/json"];

/** The byte order marks of the WHATWG Encoding Standard, in hexadecimal. A BOM overrides `charset`. */
const byteOrderMarks = Object.entries({ "utf-8": "efbbbf", "utf-16le": "fffe", "utf-16be": "feff" });

/**
 * Decodes a text file by its BOM, else by the `charset` parameter of `mediaType`, else as UTF-8.
 *
 * @throws An error that names the cause if the charset is unknown, the bytes are invalid in the encoding,
 * or the text contains NUL characters.
 */
export function decodeTextAttachment(mediaType: string, data: Uint8Array): string {
  const prefix = data.subarray(0, 3).toHex();
  const encoding =
    byteOrderMarks.find(([, mark]) => prefix.startsWith(mark))?.[0] ??
    new MIMEType(mediaType).params.get("charset") ??
    "utf-8";
  const text = new TextDecoder(encoding, { fatal: true }).decode(data);
  if (text.includes("\0")) throw new TypeError("It contains NUL characters, as UTF-16 without a BOM does");
  return text;
}

/**
 * Formats a text attachment for a prompt: the file name, then the decoded content.
 *
 * It never throws. A stored file that predates the admission check may be undecodable. It is then decoded
 * as UTF-8 with replacement characters, and the prompt says so.
 *
 * @example
 * const prompt = formatTextAttachment(part.value, await turn.file(part.value.id));
 */
export function formatTextAttachment(file: Pick<FilePart, "name" | "mediaType">, data: Uint8Array): string {
  const subject = `The attached file ${JSON.stringify(file.name)}`;
  try {
    return `${subject} reads:\n${decodeTextAttachment(file.mediaType, data)}`;
  } catch (error) {
    const text = new TextDecoder().decode(data).replaceAll("\0", "");
    return `${subject} could not be decoded exactly, so characters may be wrong. ${(error as Error).message}. It reads:\n${text}`;
  }
}

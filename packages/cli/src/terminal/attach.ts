import { isUtf8 } from "node:buffer";
import { readFileSync, statSync } from "node:fs";
import { basename } from "node:path";
import { type Capabilities, Feature, hasFeature, matchesMediaType } from "@midturn/sdk-client";
import mime from "mime";
import { getTextEncoding } from "../decode-text.js";
import { UserError } from "../user-error.js";

/** A file that has been read for sending. */
export interface LoadedFile {
  readonly name: string;
  readonly mediaType: string;
  readonly size: number;
  readonly data: Uint8Array;
}

/**
 * Reads a file to attach. Its bytes are sent unchanged; the host decodes text files.
 *
 * @throws UserError if the file is unreadable, or `capabilities` excludes its size or media type.
 */
export function loadFile(path: string, capabilities: Capabilities): LoadedFile {
  const createError = (reason: string) => new UserError(`Cannot attach ${path}: ${reason}.`);
  if (!hasFeature(capabilities, Feature.FILES)) throw createError("this agent does not accept files");
  const limit = capabilities.limits?.maxFileBytes || Infinity;
  let data: Uint8Array;
  try {
    const stats = statSync(path);
    if (!stats.isFile()) throw createError("it is not a file");
    if (stats.size > limit) throw createError(`its ${stats.size} bytes exceed maxFileBytes (${limit})`);
    data = readFileSync(path);
  } catch (error) {
    const { code, message } = error as NodeJS.ErrnoException;
    throw error instanceof UserError
      ? error
      : createError(code === "ENOENT" ? "there is no such file" : message);
  }

  const extensionType = mime.getType(path) ?? "application/octet-stream";
  const isText = getTextEncoding(data) !== "utf-8" || (isUtf8(data) && !data.includes(0));
  // Source code extensions map to no media type, or to a wrong one: .ts is video/mp2t.
  const isExtensionMisleading = isText && !/^(text\/|image\/|application\/(pdf|json)$)/.test(extensionType);
  const candidates = [...(isExtensionMisleading ? [] : [extensionType]), ...(isText ? ["text/plain"] : [])];
  const mediaType = candidates.find((type) => matchesMediaType(capabilities.mediaTypes, type));
  if (!mediaType)
    throw createError(`this agent accepts ${capabilities.mediaTypes.join(", ")}, not ${candidates[0]}`);
  return { name: basename(path), mediaType, size: data.length, data };
}

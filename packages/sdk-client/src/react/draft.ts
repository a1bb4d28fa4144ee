import { create } from "@bufbuild/protobuf";
import {
  type Capabilities,
  ContentPartSchema,
  matchesMediaType,
  textOf,
  type UserMessage,
} from "@midturn/protocol";
import type { Part } from "../content.js";
import { createInvalidRequestError } from "../errors.js";
import { generateId } from "../ids.js";
import type { FileStore } from "./file-store.js";

/** Text and files that have not been sent. */
export interface Draft {
  readonly text: string;
  readonly files: readonly DraftFile[];
}

/** A file attached to a draft. */
export interface DraftFile {
  readonly id: string;
  readonly name: string;
  readonly mediaType: string;
  readonly size: number;
  /** True if the host stores the bytes under `id`, as for a message that is being edited. */
  readonly onHost?: boolean;
}

/** Whether there is nothing to send. */
export function isBlank({ text, files }: Draft): boolean {
  return text.trim() === "" && files.length === 0;
}

/** Converts a stored message to a draft. */
export function toDraft(message: UserMessage): Draft {
  const files = message.content.flatMap(({ part }) => (part.case === "file" ? [part.value] : []));
  return {
    text: textOf(message),
    files: files.map(({ id, name, mediaType, size }) => ({ id, name, mediaType, size, onHost: true })),
  };
}

/** Converts a draft to message parts. Its files must have been loaded into `store`. */
export function toDraftParts({ text, files }: Draft, store: FileStore): Part[] {
  const attachments = files.map(({ id, name, mediaType, size, onHost }): Part => {
    if (onHost)
      return create(ContentPartSchema, { part: { case: "file", value: { id, name, mediaType, size } } });
    const data = store.get(id);
    if (!data)
      throw createInvalidRequestError(
        `${name} is missing from the browser's storage. Remove it and attach it again.`,
      );
    return { data, name, mediaType };
  });
  return [text.trim() ? text : "", ...attachments];
}

/** Creates the `DraftFile` for a file added to `others`. Throws if the agent would refuse it. */
export function createDraftFile(
  { name, type, size }: File,
  existingFiles: readonly DraftFile[],
  capabilities: Capabilities | undefined,
): DraftFile {
  const mediaType = type || "application/octet-stream";
  if (capabilities && !matchesMediaType(capabilities.mediaTypes, mediaType))
    throw createInvalidRequestError(`${name} was not attached: this agent can't read ${mediaType}.`);
  const maxFileBytes = capabilities?.limits?.maxFileBytes;
  if (maxFileBytes && existingFiles.reduce((sum, file) => sum + file.size, size) > maxFileBytes)
    throw createInvalidRequestError(
      `${name} was not attached: a message's files may have ${maxFileBytes} bytes in total.`,
    );
  return { id: generateId(), name, mediaType, size };
}

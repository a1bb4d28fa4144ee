import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { type ContentPart, ContentPartSchema, type FilePart, matchesMediaType } from "@midturn/protocol";
import { createNotFoundError, createRefusal, quoteText } from "../refusal.js";
import { checkContent, computeFileId, getFileParts } from "../rules/content.js";
import type { Sessions } from "../session/sessions.js";
import type { Store } from "../store/store.js";
import { decodeTextAttachment, textMediaTypes } from "../text-attachment.js";
import type { Grant } from "./access.js";
import type { Principal } from "./auth.js";

/** A send, an edit or an imported message, before it is stored. */
export interface Input {
  readonly principal: Principal;
  readonly sessionId: string;
  readonly messageId: string;
  /** A new file has `data`. A reused file has only its `id`. */
  readonly content: readonly ContentPart[];
  readonly metadata: Readonly<Record<string, string>>;
  /** The message's options. For a send they include the defaults, and have not been checked against the choices. */
  readonly options: Readonly<Record<string, string>>;
}

/** `undefined` accepts the input, `content` replaces it, and `reject` refuses it with that error message. */
export type InputHookResult =
  | undefined
  | { readonly content: readonly MessageInitShape<typeof ContentPartSchema>[] }
  | { readonly reject: string };

/**
 * Called for every send and edit, in any mode, and for each message of an imported `history`, before anything is
 * stored. It is not called for a retry of a stored one.
 */
export type InputHook = (input: Input) => InputHookResult | Promise<InputHookResult>;

/** Content in its stored form, and the file data that was extracted from it. */
export interface StoredContent {
  readonly content: ContentPart[];
  readonly files: ReadonlyMap<string, Uint8Array>;
}

/**
 * Admits the content of a send or an edit: applies `onInput`, extracts files and validates text encodings.
 * `originalContent` is the content before `onInput`, for the fingerprint. `findStoredRequest` returns the stored
 * record of this request, if there is one.
 */
export async function admitContent(
  { sessions: { store, agents }, onInput }: { sessions: Sessions; onInput: InputHook | undefined },
  grant: Grant,
  message: Omit<Input, "principal" | "sessionId">,
  findStoredRequest: () => Promise<unknown>,
): Promise<StoredContent & { originalContent: ContentPart[] }> {
  const { content } = message;
  const input = { principal: grant.principal, sessionId: grant.key.sessionId, ...message };
  const originalContent = await extractFiles(store, grant, content);
  const hookOutput = onInput && !(await findStoredRequest()) ? await applyInputHook(onInput, input) : content;
  const storedContent =
    hookOutput === content ? originalContent : await extractFiles(store, grant, hookOutput);
  const textFiles = getFileParts(storedContent.content).filter((file) =>
    matchesMediaType(textMediaTypes, file.mediaType),
  );
  if (textFiles.length > 0 && !(await findStoredRequest())) {
    // Limits and media types take precedence, and bound the number of bytes to decode.
    checkContent(storedContent.content, agents.getOrPlaceholder(grant.state.session.agentId).capabilities);
    for (const file of textFiles) {
      const data = storedContent.files.get(file.id) ?? (await store.getFile(grant.state.logId, file.id));
      if (data) checkTextEncoding(file, data);
    }
  }
  return {
    content: storedContent.content,
    files: storedContent.files,
    originalContent: originalContent.content,
  };
}

/** Refuses a text file that cannot be decoded. Other files are accepted. */
export function checkTextEncoding({ name, mediaType }: FilePart, data: Uint8Array): void {
  if (!matchesMediaType(textMediaTypes, mediaType)) return;
  try {
    decodeTextAttachment(mediaType, data);
  } catch (error) {
    const errorMessage = `The file ${quoteText(name)} (${mediaType}) cannot be decoded as text. ${(error as Error).message}.`;
    const suggestion =
      'Save it as UTF-8, or declare its encoding in mediaType, as in "text/csv; charset=windows-1252".';
    throw createRefusal("invalid_request", `${errorMessage} ${suggestion}`);
  }
}

/** Returns the content to store. Throws `input_rejected` if `hook` refuses it. */
export async function applyInputHook(hook: InputHook, input: Input): Promise<readonly ContentPart[]> {
  const result = await hook(input);
  if (!result) return input.content;
  if ("reject" in result) throw createRefusal("input_rejected", result.reject);
  if (result.content.length === 0)
    throw createRefusal("input_rejected", "onInput returned no content parts.");
  return result.content.map((part) => create(ContentPartSchema, part));
}

/** Replaces each file's data with its id and size. */
async function extractFiles(
  store: Store,
  grant: Grant,
  parts: readonly ContentPart[],
): Promise<StoredContent> {
  const files = new Map<string, Uint8Array>();
  const content: ContentPart[] = [];
  for (const inputPart of parts) {
    if (inputPart.part.case !== "file") {
      content.push(inputPart);
      continue;
    }
    const { mediaType, name, data, id: suppliedId } = inputPart.part.value;
    const isReused = suppliedId !== "" && data.length === 0;
    const id = isReused ? suppliedId : computeFileId(data);
    const size = isReused ? await store.getFileSize(grant.state.logId, id) : data.length;
    if (size === undefined) throw createNotFoundError("file", id);
    if (!isReused) files.set(id, data);
    content.push(create(ContentPartSchema, { part: { case: "file", value: { mediaType, name, id, size } } }));
  }
  return { content, files };
}

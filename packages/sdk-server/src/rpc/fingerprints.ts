// A fingerprint distinguishes a retry from a different request with the same idempotency key. Fingerprints are
// stored, so their inputs are part of the stored format.
import { hash } from "node:crypto";
import { toJson } from "@bufbuild/protobuf";
import {
  type ContentPart,
  type CreateSessionRequest,
  Fallback,
  type QueueAction,
  type SendMessageRequest,
  Timing,
  TranscriptEntrySchema,
  type UpdateMessageRequest,
} from "@midturn/protocol";
import type { Routing } from "../rules/commands.js";

/** Computes the fingerprint of a send whose file parts have ids. */
export function computeSendFingerprint(
  send: Routing & Pick<SendMessageRequest, "content" | "metadata" | "options" | "replacesMessageId">,
): string {
  const options = toSortedEntries(send.options);
  // Omitted if unset, so that a send has the same fingerprint as in format 1.
  const format2Fields = options.length > 0 || send.replacesMessageId ? [options, send.replacesMessageId] : [];
  return hashValues(
    normalizeContent(send.content),
    toSortedEntries(send.metadata),
    normalizeRouting(send),
    ...format2Fields,
  );
}

/** Computes the fingerprint of the `history` or `forkFrom` of a `CreateSession` request. */
export function computeImportFingerprint({ history, forkFrom }: CreateSessionRequest): string {
  // The order of a map's keys can differ between retries.
  const sortKeys = (_key: string, value: unknown) =>
    typeof value === "object" && value && !Array.isArray(value) ? toSortedEntries(value) : value;
  const entryHashes = history.map((entry) =>
    hashValues(JSON.stringify(toJson(TranscriptEntrySchema, entry), sortKeys)),
  );
  return hashValues(entryHashes, forkFrom?.sessionId, forkFrom?.beforeMessageId);
}

/** Computes the fingerprint of an `UpdateMessage` request. `content` is an edit's content, with file ids. */
export function computeChangeFingerprint(
  { messageId, revision, change }: UpdateMessageRequest,
  content: ContentPart[] = [],
): string {
  const moveTarget = change.case === "move" && change.value.beforeMessageId;
  const routing = change.case === "changeMode" && normalizeRouting(change.value);
  return hashValues(messageId, revision, change.case, moveTarget, routing, normalizeContent(content));
}

/** Computes the fingerprint of an `UpdateQueue` request. */
export function computeQueueFingerprint(action: QueueAction): string {
  return hashValues(action);
}

function toSortedEntries(map: object): [string, unknown][] {
  return Object.entries(map).sort(([leftKey], [rightKey]) => (leftKey < rightKey ? -1 : 1));
}

function normalizeContent(content: readonly ContentPart[]): unknown[] {
  return content.map(({ part }) =>
    part.case === "file" ? [part.value.mediaType, part.value.name, part.value.id] : part.value,
  );
}

function normalizeRouting({ mode, turnId, fallback, timing }: Routing): unknown[] {
  return [mode, turnId, fallback || Fallback.QUEUE, timing || Timing.NEXT_STEP];
}

function hashValues(...values: unknown[]): string {
  return hash("sha256", JSON.stringify(values), "base64url").slice(0, 22);
}

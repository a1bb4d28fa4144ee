import { fromJson, type JsonValue } from "@bufbuild/protobuf";
import { GetSessionResponseSchema } from "@midturn/protocol";
import { z } from "zod";
import type { View } from "./view.js";

/** The retry settings that the `connect` command passes to the client, in milliseconds. */
export interface RetrySettings {
  readonly attemptTimeoutMs: number;
  readonly giveUpAfterMs: number;
  readonly maxDelayMs: number;
}

/** The fields of each command, besides `id`, `command` and `sessionId`. */
export interface Commands {
  connect: RetrySettings & { url: string; http2Url: string };
  disconnect: object;
  createSession: { requiredFeatures: string[] };
  watch: object;
  send: { text: string; mode: "queue" | "steer" };
  awaitDelivery: { messageId: string };
  edit: { messageId: string; revision: number; text: string };
  withdraw: { messageId: string };
  updateQueue: { action: "hold" | "release" };
  stop: object;
  answerApproval: { approvalId: string; approved: boolean };
  replace: { messageId: string; text: string };
  answerInput: { inputId: string; json: string };
}

/** The name of an adapter command. */
export type CommandName = keyof Commands;

/** An optional part of the fold. A client without it ignores the corresponding events and fields. */
export type ClientFeature =
  "input_requests" | "output_parts" | "history_import" | "message_options" | "context_messages";

/** The content of an adapter's `ready` line. */
export interface AdapterInfo {
  readonly name: string;
  readonly version: string;
  readonly commands: readonly string[];
  /** The optional parts of the fold that the client implements. */
  readonly features: readonly string[];
}

/** An adapter's reply to the command with the same `id`. */
export interface Reply {
  readonly id: number;
  readonly messageId?: string | null;
  readonly turnId?: string | null;
  readonly error?: {
    readonly kind: "refused" | "unknown" | "undelivered";
    readonly reason?: string | null;
  } | null;
}

const optionalString = z.string().nullish();
const readySchema = z.object({
  name: z.string().min(1).max(200),
  version: z.string().min(1).max(200),
  commands: z
    .array(z.string())
    .refine((names) => names.includes("send") || names.includes("watch"), 'must include "send" or "watch"'),
  features: z
    .array(z.string())
    .nullish()
    .transform((features) => features ?? []),
});
const replySchema = z.object({
  id: z.int(),
  messageId: optionalString,
  turnId: optionalString,
  error: z.object({ kind: z.enum(["refused", "unknown", "undelivered"]), reason: optionalString }).nullish(),
});
const viewSchema = z.object({ view: z.looseObject({}), outbox: z.array(z.string()).nullish() });

function parseWithSchema<T>(schema: z.ZodType<T>, value: unknown): T {
  const { data, error } = schema.safeParse(value);
  if (error)
    throw new Error(error.issues.map(({ path, message }) => `${path.join(".")}: ${message}`).join("; "));
  return data;
}

/**
 * Parses one line of an adapter's standard output.
 *
 * @throws Error if `line` is not valid JSON, or matches none of the three line schemas.
 */
export function parseLine(line: string): { ready: AdapterInfo } | { reply: Reply } | { view: View } {
  const value = JSON.parse(line);
  if (value?.ready) return { ready: parseWithSchema(readySchema, value.ready) };
  if (value?.id) return { reply: parseWithSchema(replySchema, value) };
  if (!value?.view) throw new Error('expected an object with "ready", "id" or "view"');
  const { view: json, outbox } = parseWithSchema(viewSchema, value);
  const state = fromJson(GetSessionResponseSchema, json as JsonValue, { ignoreUnknownFields: true });
  return { view: { state, outbox: outbox ?? [] } };
}

import { StepOutcome, ToolOutcome } from "@midturn/protocol";
import { z } from "zod";
import type { InputQuery, Report } from "../harness.js";

// A lone surrogate cannot be stored, so a client that reconnected would receive different text.
const text = z.string().transform((value) => value.toWellFormed());
const tokenCount = z.uint32().optional().catch(undefined);
const usage = z
  .object({
    inputTokens: tokenCount,
    outputTokens: tokenCount,
    cachedInputTokens: tokenCount,
    cacheWriteTokens: tokenCount,
    reasoningTokens: tokenCount,
    model: text.optional(),
  })
  // Usage without counts is dropped, because Protobuf would decode the missing counts as zero.
  .transform((usage) => ((usage.inputTokens ?? usage.outputTokens) === undefined ? undefined : usage))
  .optional();
const file = z.object({
  mediaType: z.string().min(1).pipe(text),
  name: text.optional(),
  // Copied, because the harness may reuse its buffer after `emit`.
  data: z.instanceof(Uint8Array).transform((data) => new Uint8Array(data)),
});
// Copied, because the harness may change the value after `emit`.
const jsonValue = z.unknown().transform((value, context): unknown => {
  try {
    return JSON.parse(JSON.stringify(value) ?? "null");
  } catch (error) {
    context.addIssue(`Expected a value that JSON.stringify accepts: ${(error as Error).message}`);
    return z.NEVER;
  }
});

const reportSchema = z.discriminatedUnion("type", [
  z.object({ type: z.enum(["text", "reasoning"]), text }),
  z.object({ type: z.enum(["stepStarted", "outOfSteps"]) }),
  z.object({
    type: z.literal("stepEnded"),
    outcome: z.enum(StepOutcome).refine(Boolean).optional(),
    refused: z.boolean().optional(),
    finishReason: text.optional(),
    usage,
  }),
  z.object({
    type: z.literal("contextCompacted"),
    summary: text.optional(),
    lastEntrySequence: z.uint32().optional(),
    usage,
  }),
  z.object({ type: z.literal("toolCall"), id: text, name: text, arguments: text }),
  z.object({
    type: z.literal("toolResult"),
    callId: text,
    outcome: z.enum(ToolOutcome).refine(Boolean),
    output: text,
    files: z.array(file).optional(),
    structuredOutput: jsonValue.optional(),
  }),
  z.object({
    type: z.literal("source"),
    id: text,
    url: text.optional(),
    title: text.optional(),
    mediaType: text.optional(),
  }),
  z.object({ type: z.literal("file"), file }),
  z.object({ type: z.literal("data"), name: text, value: jsonValue, id: text.optional() }),
  z.object({
    type: z.literal("toolProgress"),
    callId: text,
    message: text.optional(),
    progress: z.number().optional(),
    total: z.number().optional(),
  }),
  z.object({ type: z.literal("usage"), usage }),
  z.object({ type: z.literal("providerData"), data: text }),
  z.object({
    type: z.enum(["delivered", "returned"]),
    messageIds: z.array(z.string()),
    mayHaveBeenSeen: z.boolean().optional(),
  }),
  z.object({ type: z.literal("saved"), state: text }),
  z.object({ type: z.literal("custom"), name: text, value: jsonValue }),
]);

/** Validates a report, so that an invalid one fails the harness's `emit` call and never a commit. */
export function parseReport(report: Report): Report {
  const parsed = reportSchema.safeParse(report);
  if (!parsed.success)
    throw new TypeError(`Invalid report passed to emit(): ${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

const inputQuerySchema = z.object({
  prompt: text.default(""),
  schema: jsonValue.pipe(z.looseObject({})).transform((schema) => JSON.stringify(schema)),
  state: text.optional(),
});

/** Validates the request of a `requestInput` call, and serializes its schema. */
export function parseInputQuery(query: InputQuery): {
  prompt: string;
  schema: string;
  state?: string | undefined;
} {
  const parsed = inputQuerySchema.safeParse(query);
  if (!parsed.success)
    throw new TypeError(`Invalid request passed to requestInput(): ${z.prettifyError(parsed.error)}`);
  return parsed.data;
}

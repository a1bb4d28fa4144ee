import { createReadStream } from "node:fs";
import { text as readAll } from "node:stream/consumers";
import type { HistoryEntry } from "@midturn/sdk-client";
import { z } from "zod";
import { decodeTextStream } from "../decode-text.js";
import { UserError } from "../user-error.js";

const toolCallSchema = z.strictObject({
  id: z.string(),
  name: z.string(),
  arguments: z.string(),
  output: z.string(),
  isError: z.boolean().optional(),
});

const historySchema = z.array(
  z.discriminatedUnion("role", [
    z.strictObject({
      role: z.enum(["user", "context"]),
      content: z.string(),
      id: z.string().optional(),
      sender: z.string().optional(),
      metadata: z.record(z.string(), z.string()).optional(),
    }),
    z.strictObject({
      role: z.literal("assistant"),
      content: z.string().optional(),
      toolCalls: z.array(toolCallSchema).optional(),
    }),
  ]),
);

/** Reads the JSON file of `--import`. Throws `UserError` if it is unreadable or not a history. */
export async function readHistoryFile(path: string): Promise<HistoryEntry[]> {
  const createError = (reason: string) => new UserError(`Cannot import ${path}: ${reason}`);
  let json: unknown;
  try {
    json = JSON.parse(await readAll(decodeTextStream(createReadStream(path), "the file")));
  } catch (error) {
    // The parser's error message quotes the file, which could contain a secret.
    throw createError(error instanceof SyntaxError ? "it is not JSON." : (error as Error).message);
  }
  const { data, error } = historySchema.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  throw createError(`${issue?.message}, at ${z.core.toDotPath(issue?.path ?? []) || "the root"}.`);
}

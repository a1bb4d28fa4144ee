import { z } from "zod";

/** Creates a schema for an array of parts. As in every format, a string is shorthand for one text part. */
export function createPartsSchema<Part>(part: z.ZodType<Part>): z.ZodType<Part[]> {
  return z.preprocess(
    (value) => (typeof value === "string" ? [{ type: "text", text: value }] : value),
    z.array(part),
  );
}

/** Parses content to its text parts, joined with newlines. */
export const joinedTextSchema: z.ZodType<string> = createPartsSchema(
  z.object({ text: z.string().optional() }),
).transform((parts) => parts.flatMap((part) => part.text ?? []).join("\n"));

import { z } from "zod";

/** Creates an object schema that rejects an unknown field, with an error that lists the known fields. */
export function createObjectSchema<Shape extends z.ZodRawShape>(
  shape: Shape,
): z.ZodObject<Shape, z.core.$strict> {
  const errorMessage = `unknown field; expected one of ${Object.keys(shape).join(", ")}`;
  const error = ({ code }: { code: string }) => (code === "unrecognized_keys" ? errorMessage : undefined);
  return z.strictObject(shape, { error }) as z.ZodObject<Shape, z.core.$strict>;
}

/** A non-empty string. */
export const nonEmptyString: z.ZodString = z.string().min(1);

/** A positive 32-bit integer. */
export const positiveInteger: z.ZodNumber = z.int32().positive();

/** An HTTP or HTTPS URL. */
export const httpUrl: z.ZodURL = z.url({
  protocol: /^https?$/,
  error: "expected an http:// or https:// URL",
});

/** An environment variable's name. The pattern also keeps a mistakenly pasted API key out of error messages. */
export const environmentVariableName: z.ZodString = z
  .string()
  .regex(/^[A-Za-z_]\w*$/, "expected the name of an environment variable, such as MY_KEY");

/** Media type patterns, such as `image/*`. */
export const mediaTypes: z.ZodType<string[]> = z.array(
  z.string().regex(/^[a-z*]+\/[a-z\d.+*-]+$/, "expected a media type, such as image/png or text/*"),
);

/** The `compaction` field of an agent that runs on the step engine. */
export const compactionField: z.ZodOptional<z.ZodBoolean> = z
  .boolean()
  .optional()
  .describe("Summarizes the older part of a conversation that exceeds the context window. Default: true.");

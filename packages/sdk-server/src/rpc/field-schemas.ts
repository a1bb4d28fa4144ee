import { z } from "zod";

/**
 * Creates the schema of a Protobuf message. It rejects unknown binary fields. The JSON decoder already rejects
 * unknown JSON fields.
 */
export function createMessageSchema<Shape extends z.ZodRawShape>(shape: Shape): z.ZodObject<Shape> {
  const formatFieldNumbers = (fields: unknown) => (fields as { no: number }[]).map(({ no }) => no).join(", ");
  const $unknown = z
    .undefined({ error: ({ input }) => `has unknown field number ${formatFieldNumbers(input)}` })
    .optional();
  return z.object({ ...shape, $unknown }) as z.ZodObject as z.ZodObject<Shape>;
}

/** Creates the schema of a oneof that must be set. */
export function createOneofSchema(cases: Record<string, z.ZodType>): z.ZodType {
  const [firstSchema, ...otherSchemas] = Object.entries(cases).map(([name, value]) =>
    z.object({ case: z.literal(name), value }),
  );
  const error = `needs one of ${Object.keys(cases).join(", ")}`;
  return z.discriminatedUnion("case", [firstSchema as NonNullable<typeof firstSchema>, ...otherSchemas], {
    error,
  });
}

/** Creates the schema of an enum. It rejects unknown values. */
export function createEnumSchema(values: Record<string, string | number>): z.ZodType {
  return z.enum(values, { error: ({ input }) => `has unknown value ${input}` });
}

/** Creates a list schema that stops at the first invalid item: a Zod issue uses far more memory than an item. */
export function createListSchema(itemSchema: z.ZodType): z.ZodType<unknown[]> {
  return z.custom<unknown[]>().superRefine((items, context) => {
    for (const [index, item] of items.entries()) {
      const issue = itemSchema.safeParse(item).error?.issues[0];
      if (issue)
        return context.addIssue({ code: "custom", message: issue.message, path: [index, ...issue.path] });
    }
  });
}

/** Creates the schema of a list of at least one part. */
export function createPartsSchema(partSchema: z.ZodType): z.ZodType {
  return createListSchema(createMessageSchema({ part: partSchema })).refine(
    (parts) => parts.length > 0,
    "needs at least one part",
  );
}

export const requiredError = { error: "is required" };
export const optionalIdSchema: z.ZodString = z
  .string()
  .regex(/^\P{Cc}*$/u, "must have no control characters")
  .regex(/^.{0,256}$/su, "must have at most 256 characters");
export const idSchema: z.ZodString = optionalIdSchema.min(1, requiredError);
const labelSchema = z.string().max(1024, "must have at most 1024 characters");

export const fileSchema: z.ZodType = createMessageSchema({
  mediaType: labelSchema.regex(/^[\w.+-]+\/[\w.+-]+ *(;[ -~]*)?$/, "must be a media type, such as image/png"),
  name: labelSchema,
  id: optionalIdSchema,
});
export const contentSchema: z.ZodType = createPartsSchema(
  createOneofSchema({ text: z.string().regex(/\S/, "must not be blank"), file: fileSchema }),
);
/** The `options` of a message. */
export const optionsSchema: z.ZodType = z
  .record(z.string(), labelSchema)
  .refine(
    (choices) => Object.keys(choices).every((name) => name.length <= 256),
    "must have names of at most 256 characters",
  );

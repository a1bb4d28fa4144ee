import type { ClientToolOptions } from "@midturn/sdk-server/steps";
import { z } from "zod";
import { createObjectSchema } from "./common.js";

const jsonSchema = z.record(z.string(), z.unknown());

/** The `clientTools` field of an agent that runs on the step engine. */
export const clientToolsField: z.ZodType<Record<string, ClientToolOptions> | undefined> = z
  .record(
    z.string().regex(/^[\w-]{1,64}$/, "expected at most 64 letters, digits, _ and -"),
    createObjectSchema({
      description: z.string().optional().describe("Tells the model what the tool does."),
      inputSchema: jsonSchema.optional().describe("The JSON Schema of the arguments. Default: no arguments."),
      outputSchema: jsonSchema
        .optional()
        .describe("The JSON Schema that the client's result must satisfy. Default: any JSON value."),
    }),
  )
  .optional()
  .describe("Tools that a client runs, by name. Each call is an input request. Default: none.");

import type { RequestOptions } from "@midturn/sdk-server/steps";
import { z } from "zod";
import { positiveInteger } from "./common.js";

/** The retry and timeout fields of the harnesses that send model requests through the step engine. */
export const requestFields: Record<keyof RequestOptions, z.ZodOptional<z.ZodNumber>> = {
  maxRetries: z
    .int32()
    .nonnegative()
    .optional()
    .describe("The maximum number of consecutive retries of a model request. Default: 3."),
  idleTimeoutMs: positiveInteger
    .optional()
    .describe(
      "The maximum time between two pieces of a response's output, in milliseconds. After it, the request is retried. Default: 300000.",
    ),
  firstTokenTimeoutMs: positiveInteger
    .optional()
    .describe(
      "The maximum time from the start of a model request to its first output, in milliseconds. Default: 900000, or `idleTimeoutMs` if that is greater.",
    ),
};

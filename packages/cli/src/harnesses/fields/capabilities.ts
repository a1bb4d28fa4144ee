import { Receipt, Steering, SteerPlacement } from "@midturn/protocol";
import type { HarnessCapabilities } from "@midturn/sdk-server";
import { z } from "zod";
import { createObjectSchema, mediaTypes, nonEmptyString } from "./common.js";

function createEnumField<Name extends string, Value>(values: Record<Name, Value>) {
  return z
    .enum(Object.keys(values) as Name[])
    .transform((name) => values[name])
    .optional();
}

/** The `capabilities` of an agent whose harness runs in another process, and so cannot be queried at startup. */
export const capabilitiesField: z.ZodType<HarnessCapabilities> = createObjectSchema({
  steering: createEnumField({
    native: Steering.NATIVE,
    emulated: Steering.EMULATED,
    none: Steering.NONE,
  }).describe("Whether the harness accepts a message during a turn. Default: `none`."),
  steerPlacement: createEnumField({
    after_tool_results: SteerPlacement.AFTER_TOOL_RESULTS,
    harness_defined: SteerPlacement.HARNESS_DEFINED,
  }).describe("The position of a steer in the model's input. Default: `harness_defined`."),
  receipt: createEnumField({
    model_request: Receipt.MODEL_REQUEST,
    history: Receipt.HISTORY,
    inferred: Receipt.INFERRED,
  }).describe("The evidence that a message was delivered. Default: `inferred`."),
  features: z
    .array(
      z.enum([
        "steer_now",
        "extends_turns",
        "reports_steps",
        "approvals",
        "resumes_turns",
        "compaction",
        "rewind",
        "history_import",
        "context_messages",
        "input_requests",
        "agent_turns",
      ]),
    )
    .optional()
    .describe("The optional features that it supports. Default: none."),
  mediaTypes: mediaTypes.optional().describe("The media types of files that it accepts. Default: none."),
  steerMediaTypes: mediaTypes
    .optional()
    .describe("The media types of files that a steer can contain. Default: `mediaTypes`."),
  options: z
    .record(
      nonEmptyString,
      createObjectSchema({
        choices: z.array(nonEmptyString).min(1).describe("The accepted values. The first is the default."),
        description: z.string().optional().describe("A description for users."),
      }),
    )
    .optional()
    .describe("The settings that a sender can choose for each message, by name. Default: none."),
})
  .refine(
    ({ features, receipt = Receipt.INFERRED }) =>
      !features?.includes("resumes_turns") || receipt !== Receipt.INFERRED,
    {
      path: ["receipt"],
      error: "expected model_request or history, which resumes_turns requires",
    },
  )
  .describe(
    "The capabilities that the agent declares to clients. Default: no steering, and inferred receipts.",
  );

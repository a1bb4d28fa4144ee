import type { Harness } from "@midturn/sdk-server";
import { z } from "zod";
import type { HarnessContext } from "./context.js";
import { createObjectSchema, positiveInteger } from "./fields/common.js";

/** A harness that a config file can select. */
export interface HarnessEntry {
  readonly name: string;
  /** The config schema of an agent that uses this harness. A `cwd` field means that it runs a child process. */
  readonly schema: z.ZodObject;
  /** The default description of an agent. */
  readonly description?: string;
  /** Whether stdio MCP servers run in the agent's `cwd` instead of their own. @defaultValue false */
  readonly mcpServersInheritCwd?: boolean;
  /** Imports the harness's code, and creates the harness from an agent config that `schema` has validated. */
  create(agent: never, context: HarnessContext): Promise<Harness>;
}

/** Defines a harness by its own config fields, and adds the fields that all agents share. */
export function defineHarness<Shape extends z.ZodRawShape>(
  entry: Pick<HarnessEntry, "name" | "description" | "mcpServersInheritCwd"> & {
    readonly fields: Shape;
    create(agent: z.output<z.ZodObject<Shape>>, context: HarnessContext): Promise<Harness>;
  },
): HarnessEntry {
  const schema = createObjectSchema({
    harness: z
      .literal(entry.name)
      .describe("The harness that runs the model and its tools. It determines the agent's other fields."),
    ...entry.fields,
    description: z.string().optional().describe("A description that clients can display."),
    midStreamBehavior: z
      .enum(["queue", "steer"])
      .optional()
      .describe(
        "Whether a message with no mode queues or steers during a turn. A setting stored by `UpdateAgent` overrides it. Default: `steer` if steering is native, else `queue`.",
      ),
    maxSteps: positiveInteger
      .optional()
      .describe(
        "The maximum number of steps per turn, for a harness that reports or counts steps. Default: 50.",
      ),
    collectDebounceMs: z
      .int32()
      .nonnegative()
      .optional()
      .describe(
        "How long an idle session waits for a further `MODE_COLLECT` message before it starts a turn, in milliseconds. Default: 0.",
      ),
  });
  return { ...entry, schema };
}

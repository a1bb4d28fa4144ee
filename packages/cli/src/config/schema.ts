import { type AgentOptions, defaultLimits, type HostOptions } from "@midturn/sdk-server";
import { z } from "zod";
import { createObjectSchema, httpUrl, positiveInteger } from "../harnesses/fields/common.js";
import { harnessEntries } from "../harnesses/index.js";

/** The content of a config file. `configSchema` describes each field. */
export interface Config
  extends Pick<HostOptions, "limits" | "heartbeatMs" | "allowedHosts" | "allowedOrigins"> {
  readonly agents: Readonly<Record<string, AgentConfig>>;
}

/** One agent. It also has the fields of its harness. */
export type AgentConfig = Omit<AgentOptions, "harness"> & { readonly harness: string };

// An integer-like key would be enumerated before the others, and become the default agent.
const agentName = z
  .string()
  .regex(
    /^\p{L}[\p{L}\p{N} ._-]{0,63}$/u,
    "expected a name that starts with a letter, and has only letters, digits, spaces, dots, dashes and underscores",
  );

const agentSchemas = harnessEntries.map(({ schema }) => schema) as [z.ZodObject];
const agent = z.discriminatedUnion("harness", agentSchemas) as z.ZodType as z.ZodType<AgentConfig>;

/** The schema of a config file. */
export const configSchema: z.ZodType<Config> = createObjectSchema({
  $schema: z.string().optional().describe("A JSON Schema for your editor. The host ignores it."),
  agents: z
    .record(agentName, agent)
    .refine((agents) => Object.keys(agents).length > 0, "expected at least one agent")
    .describe("The agents by name, which starts with a letter. The first is the default."),
  limits: createObjectSchema(
    Object.fromEntries(Object.keys(defaultLimits).map((limit) => [limit, positiveInteger.optional()])),
  )
    .optional()
    .describe("Any of the host's limits, by name."),
  heartbeatMs: positiveInteger
    .optional()
    .describe("The maximum interval between stream frames, in milliseconds. Default: 10000."),
  allowedHosts: z
    .array(z.hostname("expected a host name, such as agents.example.com"))
    .optional()
    .describe("Accepted values of the `Host` header, in addition to `localhost` and IP addresses."),
  allowedOrigins: z
    .array(httpUrl)
    .optional()
    .describe("Origins that may call the host (CORS), in addition to its own."),
});

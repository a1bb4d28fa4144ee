import { resolve } from "node:path";
import { z } from "zod";
import type { HarnessContext } from "./context.js";
import { environmentVariableName, nonEmptyString, positiveInteger } from "./fields/common.js";

/** The fields of an agent that runs in a child process. */
export const processFields: {
  cwd: z.ZodOptional<z.ZodString>;
  env: z.ZodOptional<z.ZodRecord<z.ZodString, z.ZodString>>;
  passEnv: z.ZodOptional<z.ZodArray<z.ZodString>>;
  idleMs: z.ZodOptional<z.ZodNumber>;
} = {
  cwd: nonEmptyString
    .optional()
    .describe("The agent's working directory. Default: the config file's directory."),
  env: z
    .record(nonEmptyString, z.string())
    .optional()
    .describe("Environment variables to set for its process."),
  passEnv: z
    .array(environmentVariableName)
    .optional()
    .describe("The host's environment variables to pass to its process."),
  idleMs: positiveInteger
    .optional()
    .describe(
      "The idle timeout of a loaded session after its turn, and of the process after its last session. Default: 300000.",
    ),
};

/** Resolves the environment variables and directories that `processFields` reference. */
export function resolveProcess(
  { cwd = ".", env, passEnv = [] }: z.output<z.ZodObject<typeof processFields>>,
  context: HarnessContext,
): { cwd: string; env: Record<string, string>; folder: string } {
  const passedVariables = Object.fromEntries(
    passEnv.map((name) => [name, context.readVariable(["passEnv"], name)]),
  );
  return {
    cwd: resolve(context.configDirectory, cwd),
    env: { ...env, ...passedVariables },
    folder: context.dataDirectory,
  };
}

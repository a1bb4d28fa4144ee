import type { CertifyHostOptions } from "@midturn/conformance";
import { quoteShellArguments, redactCredentials } from "@midturn/conformance/text";
import { expandVariables, getAddressPlaceholders, parseVariables } from "./placeholders.js";

/** Creates suite options that start a host with `command`. `assignments` are added to the inherited environment. */
export function createCommandTarget(
  command: readonly string[],
  assignments: readonly string[] = [],
): CertifyHostOptions {
  const variables = parseVariables(assignments, ["port"]);
  return {
    subject: quoteShellArguments(redactCredentials(command)),
    subjectArguments: [...assignments.flatMap((assignment) => ["--env", assignment]), "--", ...command],
    command(environment) {
      const placeholders = { ...getAddressPlaceholders(environment), port: environment.MIDTURN_PORT };
      return { command, env: { ...process.env, ...expandVariables(variables, placeholders) } };
    },
  };
}

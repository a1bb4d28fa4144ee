import type { HostEnvironment } from "@midturn/conformance";

const placeholderNames = ["modelUrl", "modelOrigin", "mcpUrl", "toolUrl", "home", "port"] as const;

/** The value of each placeholder. A placeholder without a value is left unchanged. */
export type PlaceholderValues = Partial<Record<(typeof placeholderNames)[number], string>>;

// Does not match `${name}`, which a shell or the agent expands.
const placeholderPattern = /(?<!\$)\{(\w+)\}/g;

/** Returns the values of the placeholders for the suite's addresses. */
export function getAddressPlaceholders(environment: HostEnvironment): PlaceholderValues {
  return {
    modelUrl: environment.MIDTURN_MODEL_URL,
    modelOrigin: environment.MIDTURN_MODEL_URL.replace(/\/v1$/, ""),
    mcpUrl: environment.MIDTURN_MCP_URL,
    toolUrl: environment.MIDTURN_TOOL_URL,
  };
}

/** Replaces each `{name}` in `text` that `values` has. Other braces, such as those of JSON, are unchanged. */
export function expandPlaceholders(text: string, values: PlaceholderValues): string {
  return text.replace(
    placeholderPattern,
    (placeholder, name: keyof PlaceholderValues) =>
      (Object.hasOwn(values, name) && values[name]) || placeholder,
  );
}

/** Applies `expandPlaceholders` to each value of `variables`. */
export function expandVariables(
  variables: Readonly<Record<string, string>>,
  values: PlaceholderValues,
): Record<string, string> {
  return Object.fromEntries(
    Object.entries(variables).map(([name, value]) => [name, expandPlaceholders(value, values)]),
  );
}

/**
 * Parses the values of `--env`.
 *
 * @throws Error if one is not `NAME=VALUE`, or has a placeholder other than the addresses and `extraNames`.
 */
export function parseVariables(
  assignments: readonly string[],
  extraNames: readonly ("home" | "port")[],
): Record<string, string> {
  const validNames: string[] = [...placeholderNames.slice(0, 4), ...extraNames];
  return Object.fromEntries(
    assignments.map((assignment) => {
      const [, name, value] = /^([A-Za-z_]\w*)=(.*)$/s.exec(assignment) ?? [];
      // The errors omit the value, which can be a credential.
      if (name === undefined || value === undefined)
        throw new Error('An --env is not of the form "NAME=VALUE".');
      for (const [placeholder, placeholderName = ""] of value.matchAll(placeholderPattern))
        if (!validNames.includes(placeholderName))
          throw new Error(
            `--env ${name} has the unknown placeholder ${placeholder}: expected one of {${validNames.join("}, {")}}.`,
          );
      return [name, value];
    }),
  );
}

import type { OfferedTool } from "./formats/format.js";

/** A tool definition, as an agent sends it to a model. */
export interface ToolDefinition {
  readonly name: string;
  readonly description: string;
  readonly inputSchema: {
    type: "object";
    properties: { ticket: { type: "string" } };
    required: string[];
    additionalProperties: boolean;
  };
}

/** The definition of the provider's tool, for agents that call `toolUrl` and must declare the tool themselves. */
export const scriptedTool: ToolDefinition = {
  name: "scripted_tool",
  description: "Runs the task that the ticket identifies.",
  inputSchema: {
    type: "object",
    properties: { ticket: { type: "string" } },
    required: ["ticket"],
    additionalProperties: true,
  },
};

/** Selects the tool called `name`. Without `name`, selects the scripted tool under any prefix, or the only tool. */
export function selectTool(offeredTools: readonly OfferedTool[], name: string | undefined): OfferedTool {
  if (name !== undefined)
    return offeredTools.find((tool) => getQualifiedName(tool) === name || tool.name === name) ?? { name };
  const selectedTool =
    offeredTools.find((tool) => tool.name.includes(scriptedTool.name)) ??
    (offeredTools.length === 1 ? offeredTools[0] : undefined);
  if (selectedTool) return selectedTool;
  const offeredNames = offeredTools.map((tool) => tool.name).join(", ") || "no tools";
  throw new Error(
    `The request does not offer ${scriptedTool.name}; it offers ${offeredNames}. Pass the name option to toolCall().`,
  );
}

/** Returns the tool's name, qualified with its namespace if it has one. */
export function getQualifiedName({ name, namespace }: OfferedTool): string {
  return namespace ? `${namespace}__${name}` : name;
}

import { isDeepStrictEqual } from "node:util";
import { ToolOutcome } from "@midturn/protocol";
import type { CallToolResult, ContentBlock, JsonSchemaType, Tool } from "@modelcontextprotocol/client";
import { AjvJsonSchemaValidator } from "@modelcontextprotocol/client/validators/ajv";
import { type McpServerOptions, redactSecrets } from "./mcp-options.js";
import type { ToolOutput } from "./tool.js";
import type { ToolContentFile } from "./tool-content.js";

/** Converts the result of `tools/call`. A result that violates `outputSchema` is kept, since the tool has run. */
export function convertMcpResult(
  { content, structuredContent, isError }: CallToolResult,
  { outputSchema }: Tool,
  options: McpServerOptions,
): ToolOutput {
  const parts = content.map(convertBlock);
  if (structuredContent !== undefined && !parts.some((part) => isSerializationOf(part, structuredContent)))
    parts.push(JSON.stringify(structuredContent));
  if (isError) {
    const output = parts.map((part) => (typeof part === "string" ? redactSecrets(part, options) : part));
    return { outcome: ToolOutcome.ERROR, output };
  }
  const violation = outputSchema && findSchemaViolation(outputSchema as JsonSchemaType, structuredContent);
  // The note comes first, so that truncation cannot remove it.
  if (violation)
    parts.unshift(`[The tool ran, but its result does not match its outputSchema: ${violation}]`);
  return { outcome: ToolOutcome.OK, output: parts, structuredOutput: structuredContent };
}

function convertBlock(block: ContentBlock): string | ToolContentFile {
  switch (block.type) {
    case "text":
      return block.text;
    case "image":
    case "audio":
      return { mediaType: block.mimeType, data: block.data };
    case "resource_link": {
      const details = [block.title ?? block.name, block.mimeType, block.description].filter(Boolean);
      return `[Link: ${block.uri} (${details.join(", ")})]`;
    }
    case "resource": {
      const { resource } = block;
      return "text" in resource
        ? `[Resource: ${resource.uri}]\n${resource.text}`
        : { name: resource.uri, mediaType: resource.mimeType, data: resource.blob };
    }
  }
}

/** Servers duplicate `structuredContent` as text for older clients. Some wrap a non-object value as `{ result }`. */
function isSerializationOf(part: string | ToolContentFile, structuredContent: unknown): boolean {
  if (typeof part !== "string") return false;
  const matchesValue = (value: unknown) =>
    isDeepStrictEqual(value, structuredContent) || isDeepStrictEqual({ result: value }, structuredContent);
  try {
    return matchesValue(part) || matchesValue(JSON.parse(part));
  } catch {
    return false;
  }
}

function findSchemaViolation(schema: JsonSchemaType, structuredContent: unknown): string | undefined {
  if (structuredContent === undefined) return "structuredContent is missing";
  try {
    // A shared validator would retain every schema, and would confuse schemas that have the same `$id`.
    return new AjvJsonSchemaValidator().getValidator(schema)(structuredContent).errorMessage?.slice(0, 500);
  } catch (error) {
    return `the schema is invalid (${(error as Error).message.slice(0, 200)})`;
  }
}

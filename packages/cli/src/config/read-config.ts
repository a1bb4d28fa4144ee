import { readFileSync } from "node:fs";
import { type ParseError, parse, printParseErrorCode, visit } from "jsonc-parser";
import { z } from "zod";
import { decodeText } from "../decode-text.js";
import { UserError } from "../user-error.js";
import { type Config, configSchema } from "./schema.js";

/** The config that is used without `--config`. */
export const demoConfig: Config = { agents: { demo: { harness: "demo" } } };

/**
 * Reads and validates a config file.
 *
 * @throws UserError with one line per error, which names the file, the field and the expected value.
 */
export function readConfig(file: string): Config {
  const result = configSchema.safeParse(parseJson(file));
  if (result.success) return result.data;
  throw new UserError(result.error.issues.flatMap((issue) => formatIssue(file, issue)).join("\n"));
}

/** Formats an error message about the field at `path` of a config file. */
export function formatFieldError(file: string, path: readonly PropertyKey[], description: string): string {
  return `${file}: ${z.core.toDotPath(path) || "the top level"}: ${description}`;
}

function parseJson(file: string): unknown {
  let bytes: Uint8Array;
  try {
    bytes = readFileSync(file);
  } catch (error) {
    throw new UserError(`${file}: ${(error as Error).message}`);
  }
  const text = decodeText(bytes, file);

  const errors: ParseError[] = [];
  const value = parse(text, errors, { allowTrailingComma: true });
  const [firstError] = errors;
  if (!firstError) {
    assertUniqueKeys(file, text);
    return value;
  }
  const lines = text.slice(0, firstError.offset).split(/\r\n|\r|\n/);
  const description = printParseErrorCode(firstError.error)
    .replace(/\B[A-Z]/g, " $&")
    .toLowerCase();
  throw new UserError(
    `${file}:${lines.length}:${(lines.at(-1)?.length ?? 0) + 1}: not valid JSON: ${description}`,
  );
}

function formatIssue(file: string, issue: z.core.$ZodIssue): string[] {
  if (issue.code === "unrecognized_keys") {
    return issue.keys.map((key) => formatFieldError(file, [...issue.path, key], issue.message));
  }
  const { message } = (issue.code === "invalid_key" && issue.issues[0]) || issue;
  const description = message
    .replace(/^(Invalid (input|option|discriminator value)|Too (small|big))[:.] e/i, "e")
    .replace(", received undefined", ", but it is missing");
  return [formatFieldError(file, issue.path, description)];
}

// The parser keeps only the last value of a duplicate key, which would silently drop an agent or a setting.
function assertUniqueKeys(file: string, text: string): void {
  const seenPaths = new Set<string>();
  visit(text, {
    onObjectProperty(key, _offset, _length, _line, _column, getParentPath) {
      const path = [...getParentPath(), key];
      if (seenPaths.has(JSON.stringify(path)))
        throw new UserError(formatFieldError(file, path, "duplicate field"));
      seenPaths.add(JSON.stringify(path));
    },
  });
}

import type { RunResult } from "../result.js";
import { escapeControlCharacters } from "../text/control-characters.js";

/** Renders `result` as JSON with control characters escaped. It parses back to an equal value. */
export function renderJson(result: RunResult): string {
  return `${escapeControlCharacters(JSON.stringify(result, null, 2))}\n`;
}

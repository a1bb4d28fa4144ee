import { escapeForTerminalLine } from "@midturn/conformance/text";
import stringWidth from "string-width";

// Limits how much of a long text is segmented. Few grapheme clusters have more UTF-16 code units per column.
const MAX_CODE_UNITS_PER_COLUMN = 16;
const segmenter = new Intl.Segmenter();

/** Escapes `text` onto one line, and truncates it with an ellipsis to at most `width` columns. */
export function truncateLine(text: string, width: number): string {
  const prefix = text.slice(0, MAX_CODE_UNITS_PER_COLUMN * Math.max(width, 1));
  const line = escapeForTerminalLine(prefix);
  if (prefix === text && stringWidth(line) <= width) return line;
  let truncated = "";
  let usedWidth = 1;
  for (const { segment } of segmenter.segment(line)) {
    usedWidth += stringWidth(segment);
    if (usedWidth > width) break;
    truncated += segment;
  }
  return `${truncated}…`;
}

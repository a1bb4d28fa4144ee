import { wrapTextWithAnsi } from "@earendil-works/pi-tui";
import { escapeForTerminal } from "@midturn/conformance/text";

const MAX_CACHED_CODE_UNITS = 8_000_000;

// A streaming answer is rendered again for each delta and key press, but only its last line changes.
const rowsByLine = new Map<string, string[]>();
let cachedCodeUnits = 0;

/** Escapes control characters, and expands each tab to four spaces. */
export function escapeForDisplay(text: string): string {
  return escapeForTerminal(text).replaceAll("\t", "    ");
}

/** Escapes `text`, and wraps it into rows of at most `width` columns. */
export function wrapText(text: string, width: number): string[] {
  return text.split(/\r?\n/).flatMap((line) => {
    if (cachedCodeUnits > MAX_CACHED_CODE_UNITS) {
      rowsByLine.clear();
      cachedCodeUnits = 0;
    }
    const key = `${width} ${line}`;
    let rows = rowsByLine.get(key);
    if (!rows) {
      rows = wrapTextWithAnsi(escapeForDisplay(line), width);
      rowsByLine.set(key, rows);
      cachedCodeUnits += key.length;
    }
    return rows;
  });
}

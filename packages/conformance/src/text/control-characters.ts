// Control characters other than LF and tab, line and paragraph separators, and bidirectional overrides.
const terminalUnsafePattern = /[^\P{Cc}\n\t]|[\u2028-\u202e\u2066-\u2069]/gu;
// The same, plus tab, bidirectional marks, and the code points that XML forbids.
const reportUnsafePattern = new RegExp(
  String.raw`${terminalUnsafePattern.source}|[\t\p{Bidi_Control}\p{Cs}\ufffe\uffff]`,
  "gu",
);

const toHex = (character: string) => character.charCodeAt(0).toString(16).padStart(4, "0");
const toUnicodeEscape = (character: string) => `\\u${toHex(character)}`;

function toControlPicture(character: string): string {
  const code = character.charCodeAt(0);
  if (code < 0x20) return String.fromCharCode(0x2400 + code);
  return code === 0x7f ? "␡" : `<U+${toHex(character).toUpperCase()}>`;
}

/**
 * Replaces the characters that a terminal would interpret with visible symbols. Keeps LF and tab, and converts
 * CRLF to LF.
 *
 * @example
 * escapeForTerminal("\x1b[2J\u202e"); // "␛[2J<U+202E>"
 */
export function escapeForTerminal(text: string): string {
  return text.replaceAll("\r\n", "\n").replace(terminalUnsafePattern, toControlPicture);
}

/** Like {@link escapeForTerminal}, with single-line output: LF becomes ` ↵ ` and tab becomes a space. */
export function escapeForTerminalLine(text: string): string {
  return escapeForTerminal(text).replaceAll("\n", " ↵ ").replaceAll("\t", " ");
}

/** Creates a stateful {@link escapeForTerminal} for streamed text, where a CRLF can span two chunks. */
export function createTerminalEscaper(): (chunk: string) => string {
  let pendingCarriageReturn = "";
  return (chunk) => {
    const text = pendingCarriageReturn + chunk;
    pendingCarriageReturn = text.endsWith("\r") ? "\r" : "";
    return escapeForTerminal(pendingCarriageReturn ? text.slice(0, -1) : text);
  };
}

/** Serializes `value` as one LF-terminated line of JSON, with `\uXXXX` escapes for terminal control characters. */
export function formatJsonLine(value: unknown): string {
  return `${JSON.stringify(value).replace(terminalUnsafePattern, toUnicodeEscape)}\n`;
}

/**
 * Replaces control characters other than LF with `\uXXXX` escapes. The result is safe in a terminal and contains
 * only code points that XML allows. If `text` is JSON with no tab or CR between tokens, it stays equivalent JSON.
 */
export function escapeControlCharacters(text: string): string {
  return text.replace(reportUnsafePattern, toUnicodeEscape);
}

/** Escapes control characters for single-line output: LF becomes `\n`, and the others become `\uXXXX`. */
export function escapeToSingleLine(text: string): string {
  return escapeControlCharacters(text).replaceAll("\n", "\\n");
}

import { expect, test } from "vitest";
import {
  createTerminalEscaper,
  escapeControlCharacters,
  escapeForTerminal,
  escapeForTerminalLine,
  escapeToSingleLine,
  formatJsonLine,
} from "./index.js";

const text = "世\t\r\n\x1b[2J\r\x7f\x9b\u2028\u202e\u200f.";

test("escapeForTerminal uses visible symbols, and keeps tabs, newlines and directional marks", () => {
  expect(escapeForTerminal(text)).toBe("世\t\n␛[2J␍␡<U+009B><U+2028><U+202E>\u200f.");
  expect(escapeForTerminalLine("a\tb\r\n\x07")).toBe("a b ↵ ␇");
});

test("createTerminalEscaper produces the same output for every chunk boundary", () => {
  for (let index = 0; index <= text.length; index++) {
    const chunks = [text.slice(0, index), text.slice(index)];
    expect(chunks.map(createTerminalEscaper()).join("")).toBe(escapeForTerminal(text));
  }
});

test("formatJsonLine round-trips text and emits no control character except the final LF", () => {
  expect(JSON.parse(formatJsonLine(text))).toBe(text);
  expect(formatJsonLine(text)).toMatch(/^[^\p{Cc}\u2028\u202e]*\n$/u);
});

test("report escaping uses Unicode escapes, including for code points that XML forbids", () => {
  expect(escapeControlCharacters("🙂\n\t\x1b\u200f\ud800\uffff")).toBe(
    "🙂\n\\u0009\\u001b\\u200f\\ud800\\uffff",
  );
  expect(escapeToSingleLine("a\nb")).toBe("a\\nb");
});

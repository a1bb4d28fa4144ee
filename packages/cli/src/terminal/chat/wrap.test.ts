import * as fc from "fast-check";
import stringWidth from "string-width";
import { expect, test } from "vitest";
import { truncateLine } from "../truncate.js";
import { escapeForDisplay, wrapText } from "./wrap.js";

const fragments = [
  "a",
  "word ",
  " ",
  "世",
  "👩‍👩‍👧",
  "🇫🇮",
  "e\u0301",
  "\t",
  "\n",
  "\r",
  "\x1b[31m",
  "\x9b",
  "\u202e",
  "\x7f",
];
const texts = fc
  .array(fc.constantFrom(...fragments), { maxLength: 300, size: "max" })
  .map((parts) => parts.join(""));
const widths = fc.integer({ min: 8, max: 60 });
const checkProperty = (...args) => fc.assert(fc.property(...args), { seed: 1, numRuns: 60 });
const listGraphemes = (text) =>
  Array.from(new Intl.Segmenter().segment(text), ({ segment }) => segment).filter((grapheme) =>
    grapheme.trim(),
  );

test("rows fit the width, and contain no control characters", () => {
  checkProperty(texts, widths, (text, width) => {
    for (const row of [...wrapText(text, width), truncateLine(text, width)]) {
      expect(stringWidth(row)).toBeLessThanOrEqual(width);
      expect(row).not.toMatch(/[\p{Cc}\u202e]/u);
    }
  });
});

test("wrapping keeps every visible grapheme cluster intact and in order", () => {
  checkProperty(texts, widths, (text, width) => {
    expect(wrapText(text, width).flatMap(listGraphemes)).toEqual(listGraphemes(escapeForDisplay(text)));
  });
});

import { expect, test } from "vitest";
import { isExpensiveToParse, splitBlocks } from "./blocks.js";

test.each([
  [["One\n\n", "Two"]],
  [["One\r\n\r\n", "Two\r\nlines"]],
  [["1. One\n\n2. Two\n\n   More\n\n", "After"]],
  [["```\ncode\n\nmore\n```\n\n", "After"]],
  [["````\n```\n\nstill code\n````\n\n", "After"]],
  [["Before\n\n", "~~~js\nnot closed\n\nyet"]],
])("splits into %j", (blocks) => {
  expect(splitBlocks(blocks.join(""))).toEqual(blocks);
});

test("isExpensiveToParse is true for deep nesting and many delimiters, and false for a long ordinary answer", () => {
  const expensiveTexts = [
    "- ".repeat(500),
    `Quote\n${">".repeat(500)}`,
    "*a ".repeat(4_000),
    "a".repeat(30_000),
  ];
  expect(expensiveTexts.map(isExpensiveToParse)).toEqual([true, true, true, true]);
  expect(
    isExpensiveToParse("- A **bold** point\n  - > quoted, with a [link](https://example.com)\n".repeat(250)),
  ).toBe(false);
});

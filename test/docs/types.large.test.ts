import { expect, it } from "vitest";
import { findTypeErrors, importsLargePackage, typedSnippets } from "./testing/type-check.js";

it("compiles the snippets that import a large harness", { timeout: 300_000 }, () => {
  const largeSnippets = typedSnippets.filter(importsLargePackage);
  expect(largeSnippets).not.toEqual([]);
  expect(findTypeErrors(largeSnippets)).toEqual([]);
});

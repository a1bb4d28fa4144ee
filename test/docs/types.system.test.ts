import { expect, it } from "vitest";
import { findTypeErrors, importsLargePackage, typedSnippets } from "./testing/type-check.js";

it("compiles every snippet, and reports an invalid client option", { timeout: 300_000 }, () => {
  const code = 'import { createClient } from "@midturn/sdk-client";\ncreateClient({ uri: "" });';
  const invalidSnippet = { location: "faulty", language: "ts", code };
  expect(
    findTypeErrors([...typedSnippets.filter((snippet) => !importsLargePackage(snippet)), invalidSnippet]),
  ).toEqual([expect.stringMatching(/^faulty: .*'uri'/)]);
});

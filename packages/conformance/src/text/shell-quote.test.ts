import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { quoteShellArguments, redactCredentials } from "./index.js";

test("sh parses quoted arguments back to the same values", () => {
  const args = ["plain", "", "two words", "it's", "$(echo x)", "`echo x`", "*", "!a", "line\nbreak", "~"];
  const printed = execFileSync("sh", ["-c", quoteShellArguments(["printf", "%s\\0", ...args])], {
    encoding: "utf8",
  });
  expect(printed.split("\0").slice(0, -1)).toEqual(args);
});

test("redacts credentials, but not references to environment variables", () => {
  const args = [
    "API_KEY=s3",
    "--token",
    "s3",
    "--password=s3",
    "http://u:s3@h/?key=s3&a=1",
    'TOKEN="$MIDTURN_TOKEN"',
  ];
  expect(redactCredentials(args).join(" ")).toBe(
    'API_KEY=HIDDEN --token HIDDEN --password=HIDDEN http://HIDDEN@h/?key=HIDDEN&a=1 TOKEN="$MIDTURN_TOKEN"',
  );
});

import { readdirSync, readFileSync } from "node:fs";

/** The directory of the specification. */
export const specDirectory = new URL("../docs/spec/", import.meta.url);

/** The file names of the specification's pages. */
export const pages = readdirSync(specDirectory)
  .filter((name) => name.endsWith(".md"))
  .sort();

/** Matches one requirement, and captures its id and its Markdown. */
export const requirementPattern = /^- <a id="([A-Z]+-[1-9]\d*)"><\/a>\*\*\1\*\* (.+(?:\n {2}\S.*)*)/gm;

/** Reads a file, by its path relative to `specDirectory`. */
export const readSpecFile = (path) =>
  readFileSync(new URL(path, specDirectory), "utf8").replaceAll("\r\n", "\n");

/** Every requirement. Its text is one line, without links or emphasis. */
export const requirements = pages.flatMap((page) =>
  [...readSpecFile(page).matchAll(requirementPattern)].map(([, id, markdown]) => ({
    id,
    level: /\bMUST\b/.test(markdown) ? "MUST" : "SHOULD",
    subject: id.startsWith("CLIENT-") ? "client" : "host",
    text: markdown
      .replaceAll("\n  ", " ")
      .replace(/\[([^\]]+)\]\([^)]+\)/g, "$1")
      .replace(/\*\*(.+?)\*\*/g, "$1"),
    page,
  })),
);

import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { fileURLToPath } from "node:url";

/** The repository root. Every other path here is relative to it, and has forward slashes. */
export const root = fileURLToPath(new URL("..", import.meta.url));

/** Reads a text file. */
export const readText = (path) => readFileSync(join(root, path), "utf8").replaceAll("\r\n", "\n");

/** Returns the files at any depth of `directory` whose paths match `pattern`. */
export function listFiles(directory, pattern) {
  return readdirSync(join(root, directory), { recursive: true })
    .map((name) => `${directory}/${name.replaceAll(sep, "/")}`)
    .filter((path) => pattern.test(path) && !path.includes("/node_modules/"))
    .sort();
}

/** The generated pages and schema files. */
export const referenceFiles = listFiles("docs/reference", /\.(md|json)$/);

/** Every page that is not generated. */
export const manualPages = [
  ...["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "SECURITY.md"],
  ...listFiles("docs", /^(?!docs\/reference\/).*\.md$/),
  ...listFiles("examples", /\.md$/),
];

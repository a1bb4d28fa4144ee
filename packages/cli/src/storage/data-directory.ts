import { createHash } from "node:crypto";
import { appendFileSync, existsSync, lstatSync, mkdirSync, readFileSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import envPaths from "env-paths";
import { UserError } from "../user-error.js";

// Listed one by one instead of `*`, because `--data` can name a directory that also has the user's files.
const gitignorePatterns = ["/token", "/token.new", "/midturn.db*", "/agents/"];

/** Returns the current user's data directory for `projectDirectory`, which must be a real path. */
export function getDefaultDataDirectory(projectDirectory: string): string {
  const name = basename(projectDirectory)
    .replace(/[^\w-]+/g, "_")
    .slice(0, 64);
  const hash = createHash("sha256").update(projectDirectory).digest("hex").slice(0, 16);
  return join(envPaths("midturn", { suffix: "" }).data, "projects", `${name}-${hash}`);
}

/**
 * Returns the data directory of a project: its `.midturn` if that exists, else the default one. An empty
 * directory or a dangling symlink counts as existing, because it can be a volume's mount point.
 */
export function getProjectDataDirectory(projectDirectory: string = process.cwd()): string {
  const localDirectory = join(projectDirectory, ".midturn");
  const exists = lstatSync(localDirectory, { throwIfNoEntry: false });
  return exists ? localDirectory : getDefaultDataDirectory(projectDirectory);
}

/** Returns the existing data directory of the working directory or of its nearest ancestor that has one. */
export function findNearestDataDirectory(): string {
  const candidates = listAncestors(process.cwd()).map((directory) => getProjectDataDirectory(directory));
  return candidates.find((directory) => existsSync(directory)) ?? getProjectDataDirectory();
}

/** Returns `path` as an absolute path, followed by each of its ancestors up to the root. */
export function listAncestors(path: string): string[] {
  const absolutePath = resolve(path);
  const parent = dirname(absolutePath);
  return parent === absolutePath ? [absolutePath] : [absolutePath, ...listAncestors(parent)];
}

/**
 * Creates `directory` with mode 0700 if it is missing, and adds Midturn's files to its `.gitignore`.
 *
 * @throws UserError if the directory cannot be created or written.
 */
export function createDataDirectory(directory: string): void {
  try {
    mkdirSync(directory, { recursive: true, mode: 0o700 });
    const path = join(directory, ".gitignore");
    if (!existsSync(path)) appendFileSync(path, "/.gitignore\n");
    const lines = readFileSync(path, "utf8").split(/\r?\n/);
    const missingPatterns = gitignorePatterns.filter((pattern) => !lines.includes(pattern));
    if (missingPatterns.length > 0)
      appendFileSync(path, `${lines.at(-1) ? "\n" : ""}${missingPatterns.join("\n")}\n`);
  } catch (error) {
    throw new UserError(
      `Cannot use ${JSON.stringify(directory)} as the data directory: ${(error as Error).message}`,
    );
  }
}

/** Returns the path of the SQLite database in `dataDirectory`. */
export function getDatabasePath(dataDirectory: string): string {
  return join(dataDirectory, "midturn.db");
}

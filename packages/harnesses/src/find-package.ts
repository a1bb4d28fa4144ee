import { existsSync, readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { MissingPackageError } from "@midturn/sdk-server";

/** The packages that are too large for the default install, at the versions that `large/package.json` pins. */
export const largePackages = {
  "@agentclientprotocol/claude-agent-acp": "0.119.2",
  "@agentclientprotocol/codex-acp": "2.18.0",
  "@anthropic-ai/claude-agent-sdk": "0.3.361",
  "@github/copilot": "1.0.102",
  "@google/gemini-cli": "0.72.0",
  "@openai/codex": "0.182.0",
  "@qwen-code/qwen-code": "0.35.1",
  "opencode-ai": "1.19.6",
} as const;

/** The name of a package that is too large for the default install. */
export type LargePackage = keyof typeof largePackages;

const pinnedDirectory = fileURLToPath(new URL("../large", import.meta.url));

/**
 * Returns the directory of a large package: the pinned copy if it is installed, else the copy in the project that
 * installed Midturn, else the copy in `project`. Global installs and `PATH` are never searched.
 *
 * @throws MissingPackageError if none of them has the package.
 */
export function findLargePackage(name: LargePackage, project?: string): string {
  const packageDirectory = [pinnedDirectory, ...(project ? [resolve(project)] : [])]
    .flatMap(getAncestorDirectories)
    .map((directory) => join(directory, "node_modules", name))
    .find((directory) => existsSync(join(directory, "package.json")));
  if (!packageDirectory) throw new MissingPackageError([`${name}@${largePackages[name]}`]);
  return packageDirectory;
}

/** Returns the installed version of a large package, for the project in the working directory. */
export function getLargePackageVersion(name: LargePackage): string {
  return JSON.parse(readFileSync(join(findLargePackage(name, "."), "package.json"), "utf8")).version;
}

function getAncestorDirectories(directory: string): string[] {
  return dirname(directory) === directory
    ? [directory]
    : [directory, ...getAncestorDirectories(dirname(directory))];
}

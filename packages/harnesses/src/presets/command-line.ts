import { join } from "node:path";
import { findLargePackage, type LargePackage } from "../find-package.js";
import type { PresetOptions } from "./options.js";

/**
 * Returns the command line of an agent whose npm package has a Node.js script as its executable.
 *
 * @throws MissingPackageError if `command` is unset and the package is not installed.
 */
export function getCommandLine(
  { command, args = [], project }: PresetOptions,
  packageName: LargePackage,
  scriptPath: string,
  presetArgs: readonly string[],
): { command: string; args: string[] } {
  if (command) return { command, args: [...presetArgs, ...args] };
  const script = join(findLargePackage(packageName, project), scriptPath);
  return { command: process.execPath, args: [script, ...presetArgs, ...args] };
}

import { existsSync, lstatSync, realpathSync, statSync } from "node:fs";
import { dirname } from "node:path";
import { quoteShellArguments } from "@midturn/conformance/text";
import { UserError } from "../user-error.js";
import { getDefaultDataDirectory, getProjectDataDirectory, listAncestors } from "./data-directory.js";

/** The working directory of a tool's or an agent's process. */
export interface WorkingDirectory {
  /** The config path of the tool or agent, such as `agents.main.mcpServers.files`. */
  readonly configPath: string;
  readonly path: string;
}

/**
 * Checks that the project's data directory is outside all of `workingDirectories`.
 *
 * @throws UserError that names the tool or agent, and explains how to relocate the data directory.
 */
export function assertDataDirectoryIsolated(workingDirectories: readonly WorkingDirectory[]): void {
  const findContainingDirectory = (path: string) =>
    workingDirectories.find((directory) => isUnderDirectory(path, directory.path));
  const dataDirectory = getProjectDataDirectory();
  const conflict = findContainingDirectory(dataDirectory);
  if (!conflict) return;

  const conflictMessage = `${conflict.configPath} could read the data directory ${dataDirectory}, which is under its working directory ${conflict.path}.`;
  const target = getDefaultDataDirectory(process.cwd());
  const targetConflict = findContainingDirectory(target);
  if (targetConflict) {
    const relocation = existsSync(dataDirectory) ? "move the data directory" : "create a directory";
    throw new UserError(
      `${conflictMessage}\nSet ${targetConflict.configPath}.cwd to a directory that does not contain it, or ${relocation} outside ${targetConflict.path} and pass that path as --data.`,
    );
  }

  // Moving a mount point's files would take them off the volume, which may be the only durable storage.
  if (lstatSync(dataDirectory).dev !== statSync(dirname(dataDirectory)).dev)
    throw new UserError(`${conflictMessage}\nIt is a mounted volume. Mount it at ${target} instead.`);

  const realPath = toRealPath(dataDirectory);
  const commands = [
    ["test", "-e", dataDirectory],
    ["mkdir", "-p", dirname(target)],
  ];
  const backupPath = `${target}.${Date.now()}`;
  if (existsSync(target)) commands.push(["mv", target, backupPath]);
  commands.push(
    findContainingDirectory(realPath) ? ["mv", realPath, target] : ["ln", "-s", realPath, target],
  );
  if (realPath !== dataDirectory) commands.push(["rm", dataDirectory]);
  const backupNote = existsSync(target)
    ? ` The unused data directory at its destination is kept as ${backupPath}.`
    : "";
  throw new UserError(
    `${conflictMessage}\nStop any host that uses it, then move it with this command.${backupNote}`,
    {
      command: commands.map(quoteShellArguments).join(" && "),
    },
  );
}

/** Whether `path`, or a symlink that leads to it, is `directory` or under it. */
function isUnderDirectory(path: string, directory: string): boolean {
  const realDirectory = toRealPath(directory);
  return listAncestors(path).some((ancestor) => listAncestors(toRealPath(ancestor)).includes(realDirectory));
}

function toRealPath(path: string): string {
  return existsSync(path) ? realpathSync.native(path) : path;
}

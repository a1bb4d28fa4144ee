import { readdir, rm } from "node:fs/promises";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import type { AcpOptions } from "./options.js";

/** Deletes the thread file that codex-acp moves to Codex's archive on `session/delete`. */
export async function deleteArchivedThread(threadId: string, { env, cwd = "." }: AcpOptions): Promise<void> {
  const codexHome = env?.CODEX_HOME ?? join(env?.HOME ?? homedir(), ".codex");
  const directory = resolve(cwd, codexHome, "archived_sessions");
  const fileNames = await readdir(directory).catch((error) => {
    if (error.code !== "ENOENT") throw error;
    return [];
  });
  for (const fileName of fileNames) {
    if (fileName.includes(`-${threadId}.jsonl`)) await rm(join(directory, fileName), { force: true });
  }
}

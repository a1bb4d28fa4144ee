import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const diskBytes = 256 * 1024 * 1024;

/**
 * Creates a directory that can run out of space. `kind` is `tmpfs` (a small mount) or `limit` (a file-size limit
 * on the processes that write to it). The default is `tmpfs` if this user may mount one.
 */
export function createDisk(directory, kind) {
  mkdirSync(directory);
  const mount =
    kind !== "limit" && spawnSync("mount", ["-t", "tmpfs", "-o", `size=${diskBytes}`, "tmpfs", directory]);
  if (mount.status === 0) return createTmpfsDisk(directory);
  if (kind === "tmpfs")
    throw new Error(`Cannot mount a tmpfs at ${directory}: ${mount.error ?? mount.stderr}`);
  if (spawnSync("prlimit", ["--version"]).error)
    throw new Error("The fault run requires prlimit, from util-linux.");
  return createSizeLimitedDisk(directory);
}

function createTmpfsDisk(directory) {
  const fillerPath = join(directory, "filler");
  return {
    directory,
    description: "a full tmpfs",
    fill() {
      const block = Buffer.alloc(1024 * 1024);
      try {
        for (;;) writeFileSync(fillerPath, block, { flag: "a" });
      } catch (error) {
        if (error.code !== "ENOSPC") throw error;
      }
    },
    freeSpace: () => rmSync(fillerPath),
    close: () => execFileSync("umount", ["--lazy", directory]),
  };
}

function createSizeLimitedDisk(directory) {
  function setSizeLimit(pids, bytes) {
    for (const pid of pids) {
      // Only a process's owner may set its limits, and the process may have exited since it was listed.
      const owner = statSync(`/proc/${pid}`, { throwIfNoEntry: false });
      if (owner)
        spawnSync("prlimit", [`--pid=${pid}`, `--fsize=${bytes}:`], { uid: owner.uid, gid: owner.gid });
    }
  }
  return {
    directory,
    description: "a file-size limit",
    fill: (pids) => setSizeLimit(pids, 1),
    freeSpace: (pids) => setSizeLimit(pids, "unlimited"),
    close() {},
  };
}

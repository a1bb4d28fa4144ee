import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";

/** The command line, working directory and complete environment of a child process. */
export interface SupervisedProcessOptions {
  readonly command: string;
  readonly args?: readonly string[] | undefined;
  readonly cwd?: string | undefined;
  readonly env: Readonly<NodeJS.ProcessEnv>;
  /** Terminates the process when aborted. */
  readonly signal?: AbortSignal | undefined;
}

/** Blocks until its standard input closes, and then terminates process group `$0`. */
const watchdogScript = 'read line; kill -s TERM -- "-$0" && { sleep 2; kill -s KILL -- "-$0"; }';

/**
 * Spawns a child process that neither receives the terminal's signals nor outlives the host.
 *
 * The child leads its own process group, so Ctrl+C reaches only the host, which drains its turns first. When the
 * child exits, `signal` aborts or the host dies, even by `SIGKILL`, a watchdog sends the group `SIGTERM`, and
 * `SIGKILL` 2 seconds later.
 */
export function spawnSupervisedProcess(options: SupervisedProcessOptions): ChildProcessWithoutNullStreams {
  const { command, args, cwd, env, signal } = options;
  // On Windows, a hidden child has its own console, and the system terminates it with its parent.
  if (process.platform === "win32") return spawn(command, args, { cwd, env, signal, windowsHide: true });
  const child = spawn(command, args, { cwd, env, detached: true });
  if (!child.pid) return child;

  // Only the host holds the pipe's write end, so the kernel closes it when the host dies.
  const watchdog = spawn("/bin/sh", ["-c", watchdogScript, String(child.pid)], {
    env: { PATH: process.env.PATH },
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  watchdog.on("error", () => child.kill("SIGKILL")).unref();
  const terminateGroup = () => watchdog.stdin?.destroy();
  signal?.addEventListener("abort", terminateGroup, { once: true });
  child.once("exit", terminateGroup);
  return child;
}

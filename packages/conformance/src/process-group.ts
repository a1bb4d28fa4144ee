import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { setTimeout } from "node:timers/promises";

/** Options of {@link launchProcessGroup}. */
export interface LaunchOptions {
  /** The environment variables. @defaultValue `process.env` */
  readonly env?: NodeJS.ProcessEnv | undefined;
  /** The working directory. @defaultValue `process.cwd()` */
  readonly cwd?: string | undefined;
}

/** A child process and all its descendants. */
export interface ProcessGroup {
  /** The group leader. The caller must consume its standard output, or it blocks when the pipe is full. */
  readonly child: ChildProcessWithoutNullStreams;
  /** Resolves with a description of the exit, such as "exited with code 3". Never rejects. */
  readonly ended: Promise<string>;
  /** Returns the last 4000 characters of its standard error. */
  getStderr(): string;
  /** Sends SIGKILL to the group, and waits up to 2 s for its pipes to close. */
  kill(): Promise<void>;
  /** Sends SIGTERM, then SIGKILL after the leader exits or after `graceMs` milliseconds (2000 by default). */
  stop(graceMs?: number): Promise<void>;
}

const maxStderrLength = 4000;

/** Spawns `command` without a shell, in a new process group that is killed if this process exits first. */
export function launchProcessGroup(command: readonly string[], options: LaunchOptions = {}): ProcessGroup {
  const [file = "", ...args] = command;
  const child = spawn(file, args, { ...options, detached: true });
  let stderr = "";
  let isKilled = false;
  child.stderr.setEncoding("utf8").on("data", (text) => (stderr = (stderr + text).slice(-maxStderrLength)));
  // Ignore write errors after an exit, which `ended` reports.
  child.stdin.on("error", () => {});

  // The pipes close when the last process that inherited them exits. A process outside the group can keep them open.
  const closePromise = new Promise((resolve) => child.once("close", resolve));
  const waitWithTimeout = (timeoutMs: number, promise: Promise<unknown>) =>
    Promise.race([promise, setTimeout(timeoutMs, 0, { ref: false })]);
  const ended = new Promise<string>((resolve) => {
    child.once("error", (error) => resolve(`could not be started (${error.message})`));
    child.once("exit", async (code, signal) => {
      await waitWithTimeout(200, closePromise);
      resolve(signal ? `was ended by ${signal}` : `exited with code ${code}`);
    });
  });

  function signalGroup(signal: NodeJS.Signals): void {
    try {
      if (child.pid && !isKilled) process.kill(-child.pid, signal);
    } catch {
      // The group has no processes left.
    }
  }
  const unregisterCleanup = registerExitCleanup(() => signalGroup("SIGKILL"));

  async function kill(): Promise<void> {
    signalGroup("SIGKILL");
    isKilled = true;
    unregisterCleanup();
    await waitWithTimeout(2000, closePromise);
    for (const pipe of child.stdio) pipe?.destroy();
  }

  async function stop(graceMs = 2000): Promise<void> {
    signalGroup("SIGTERM");
    await waitWithTimeout(graceMs, ended);
    await kill();
  }

  return { child, ended, getStderr: () => stderr, kill, stop };
}

const cleanups = new Set<() => void>();
const terminationSignals = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Registers `cleanup` to run on exit or a termination signal, newest first. Returns a function that unregisters it. */
export function registerExitCleanup(cleanup: () => void): () => void {
  if (cleanups.size === 0) setListeners("on");
  cleanups.add(cleanup);
  return () => {
    if (cleanups.delete(cleanup) && cleanups.size === 0) setListeners("off");
  };
}

function setListeners(method: "on" | "off"): void {
  process[method]("exit", runCleanups);
  for (const signal of terminationSignals) process[method](signal, handleSignal);
}

function runCleanups(): void {
  for (const cleanup of [...cleanups].reverse()) cleanup();
  cleanups.clear();
  setListeners("off");
}

// A listener disables the signal's default action, so raise the signal again if no other listener remains.
function handleSignal(signal: NodeJS.Signals): void {
  runCleanups();
  if (process.listenerCount(signal) === 0) process.kill(process.pid, signal);
}

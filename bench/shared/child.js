import { fork } from "node:child_process";
import { once } from "node:events";

/**
 * Forks a module that calls `serveParentCalls`. `call(name, ...args)` invokes one of its functions over IPC,
 * and rejects if the process exits first.
 */
export function startChild(module, { execArgv = [] } = {}) {
  const child = fork(module, { execArgv, serialization: "advanced" });
  const exited = once(child, "exit");
  const calls = new Map();
  let lastId = 0;
  child.on("message", ({ id, result }) => {
    calls.get(id).resolve(result);
    calls.delete(id);
  });
  exited.then(([code, signal]) => {
    for (const { reject } of calls.values()) reject(new Error(`${module} ended with ${signal ?? code}`));
  });
  return {
    call: (name, ...args) =>
      new Promise((resolve, reject) => {
        calls.set(++lastId, { resolve, reject });
        child.send({ id: lastId, name, args });
      }),
    async stop() {
      if (child.connected) child.disconnect();
      await exited;
    },
  };
}

/** Handles IPC calls from the parent process. Exits on an error or when the parent disconnects. */
export function serveParentCalls(functions) {
  process.on("message", async ({ id, name, args }) => {
    process.send({ id, result: await functions[name](...args) });
  });
  process.on("disconnect", () => process.exit());
}

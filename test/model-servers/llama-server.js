import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { findFreePort } from "../testing/free-port.js";
import { generateTinyModel } from "./tiny-model.js";

/** The server's context window, in tokens. */
export const contextWindow = 8192;

/** Starts the `llama-server` on `PATH` with the tiny model, on a loopback port. Resolves when it accepts requests. */
export async function startLlamaServer() {
  const directory = mkdtempSync(join(tmpdir(), "midturn-llama-"));
  writeFileSync(join(directory, "tiny.gguf"), generateTinyModel());
  const port = await findFreePort();
  const args = [
    ...["--offline", "--no-webui", "--host", "127.0.0.1", "--port", `${port}`, "--model", "tiny.gguf"],
    ...["--ctx-size", `${contextWindow}`, "--parallel", "1", "--threads", "1"],
  ];
  const child = spawn("llama-server", args, {
    cwd: directory,
    env: { HOME: directory, PATH: process.env.PATH },
    stdio: ["ignore", "ignore", "pipe"],
  });
  const exited = once(child, "close").finally(() => rmSync(directory, { recursive: true }));

  const ready = Promise.withResolvers();
  let lastLines = [];
  createInterface(child.stderr).on("line", (line) => {
    lastLines = [...lastLines.slice(-20), line];
    if (line.includes("server is listening")) ready.resolve();
  });
  exited.then(
    ([code]) => ready.reject(new Error(`llama-server exited with code ${code}:\n${lastLines.join("\n")}`)),
    (cause) =>
      ready.reject(
        new Error("Cannot start llama-server. Add it to PATH: see docs/model-servers.md.", { cause }),
      ),
  );
  await ready.promise;

  return {
    url: `http://127.0.0.1:${port}`,
    async close() {
      child.kill("SIGKILL");
      await exited;
    },
  };
}

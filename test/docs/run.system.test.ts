import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { promisify } from "node:util";
import { transformSync } from "esbuild";
import { expect, it, onTestFinished } from "vitest";
import { root } from "../../site/repository.js";
import { createTemporaryDirectory, runMidturn, startMidturnHost, token } from "../testing/serve.js";
import { parseSnippets } from "./testing/snippets.js";

const findCode = (page, searchText) => parseSnippets(page).find(({ code }) => code.includes(searchText)).code;
const env = { PATH: process.env.PATH, MIDTURN_TOKEN: token };

/** Returns the `spawn` arguments that run a TypeScript snippet in an empty directory with the packages installed. */
function createSpawnArguments(code) {
  const cwd = createTemporaryDirectory();
  symlinkSync(join(root, "node_modules"), join(cwd, "node_modules"));
  const script = transformSync(code, { loader: "ts" }).code;
  return [process.execPath, ["--input-type=module", "--eval", script], { cwd, env }];
}

it("steers the demo with the README's client", async () => {
  const { url } = await startMidturnHost();
  const code = findCode("README.md", "createClient").replace("http://127.0.0.1:7420", url);
  const { stdout } = await promisify(execFile)(...createSpawnArguments(code));
  expect(stdout).toContain("Search ignores accents (open)");
  expect(stdout).not.toContain("(closed)");
});

it("runs the first harness of write-a-harness.md", async () => {
  const code = findCode("docs/write-a-harness.md", "listen(host)");
  const host = spawn(
    ...createSpawnArguments(
      code.replace("await listen(host)", "console.log((await listen(host, { port: 0 })).url)"),
    ),
  );
  onTestFinished(() => void host.kill("SIGKILL"));
  const [url] = await once(createInterface(host.stdout), "line");
  const { stdout } = await runMidturn(["send", "--url", url, "hello"], { env }).exited;
  expect(stdout.trim()).toBe("You said: hello");
});

it("steers the demo with the curl commands of serve.md", async () => {
  const { url, directory } = await startMidturnHost();
  const script = findCode("docs/serve.md", "curl");
  const options = { cwd: directory, env: { ...env, MIDTURN_URL: url } };
  const { stdout } = await promisify(execFile)("bash", ["-e", "-c", script], options);
  const replies = JSON.parse(`[${stdout.replaceAll("}{", "},{")}]`);
  expect(replies).toMatchObject([
    { session: { id: "s1" } },
    { message: { id: "m1" } },
    { message: { id: "m2", mode: "MODE_STEER" } },
    { message: { id: "m2" } },
    { session: { id: "s1" } },
  ]);
});

import { once } from "node:events";
import { symlinkSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { parseSnippets } from "../docs/testing/snippets.js";
import { runProgram } from "../testing/program.js";
import { createTemporaryDirectory, runMidturn, token } from "../testing/serve.js";

it("runs the first example of docs/steps.md", async () => {
  const [{ code }] = parseSnippets("docs/steps.md");
  const cwd = createTemporaryDirectory();
  symlinkSync(fileURLToPath(new URL("../../node_modules", import.meta.url)), join(cwd, "node_modules"));
  writeFileSync(
    join(cwd, "host.mts"),
    code.replace("await listen(host)", "console.log((await listen(host, { port: 0 })).url)"),
  );
  const env = { MIDTURN_TOKEN: token };
  const host = runProgram(process.execPath, ["host.mts"], { cwd, env });
  const [url] = await once(createInterface(host.child.stdout), "line");
  const { stdout } = await runMidturn(["send", "--url", url, "How many?"], { env }).exited;
  expect(stdout).toContain("You have 3 tickets.");
});

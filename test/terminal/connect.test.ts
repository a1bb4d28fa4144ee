import { mkdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { findCredentials } from "../../packages/cli/src/terminal/connect.js";
import { createTemporaryDirectory, runMidturn, startMidturnHost } from "../testing/serve.js";

vi.setConfig({ testTimeout: 90_000 });

const matchErrorLine = (pattern) => expect.stringMatching(new RegExp(`^midturn: .*${pattern}.*\n$`));

test("authenticates with the project's stored token, and reports each failure in one line", async () => {
  const host = await startMidturnHost({ env: { MIDTURN_TOKEN: "" } });
  const runCommand = (args, options) =>
    runMidturn([...args, "--url", host.url], { cwd: createTemporaryDirectory(), ...options }).exited;
  expect(await runCommand(["sessions"], { cwd: host.directory })).toMatchObject({ code: 0 });
  expect(await runCommand(["sessions", "--data", host.dataDirectory])).toMatchObject({ code: 0 });
  expect(await runCommand(["chat"])).toEqual({
    code: 1,
    stdout: "",
    stderr: matchErrorLine("requires a token, and there is none in"),
  });
  expect(await runCommand(["tail", "s"], { cwd: host.directory, env: { MIDTURN_TOKEN: "wrong" } })).toEqual({
    code: 1,
    stdout: "",
    stderr: matchErrorLine("refused the token in MIDTURN_TOKEN"),
  });

  await host.kill();
  // If the first call were retried for 600 s, the test would time out.
  const unreachable = await runCommand(["send", "hi", "--json", "--retry-for", "600"]);
  expect(unreachable).toMatchObject({
    code: 2,
    stderr: matchErrorLine("No Midturn host responds at .*ECONNREFUSED"),
  });
  expect(JSON.parse(unreachable.stdout)).toMatchObject({ error: { kind: "unknown" } });
});

test.for([
  ["returns 404", (_, response) => response.writeHead(404).end("<html>")],
  ["never responds", () => {}],
])("exits with 2 if the server %s", async ([, handler]) => {
  const server = createServer(handler);
  await new Promise((resolve) => server.listen(0, "127.0.0.1", resolve));
  onTestFinished(() => void server.close());
  const env = { MIDTURN_URL: `http://127.0.0.1:${server.address().port}` };
  const result = await runMidturn(["sessions"], { env, cwd: createTemporaryDirectory() }).exited;
  expect(result).toEqual({ code: 2, stdout: "", stderr: matchErrorLine("No Midturn host responds") });
});

test("without --data, sends the stored token only to a loopback address", () => {
  const directory = createTemporaryDirectory();
  mkdirSync(join(directory, ".midturn"));
  writeFileSync(join(directory, ".midturn/token"), "\uFEFFsecret\r\n");
  const cwd = process.cwd();
  process.chdir(directory);
  vi.stubEnv("MIDTURN_TOKEN", "");
  onTestFinished(() => {
    process.chdir(cwd);
    vi.unstubAllEnvs();
  });

  // findCredentials only selects the token; it opens no connection.
  for (const host of ["127.0.0.1:1", "LOCALHOST", "[::1]", "127.1"])
    expect(findCredentials({ url: `http://${host}` }).token).toBe("secret");
  for (const host of [
    "host.invalid",
    "127.0.0.1.invalid",
    "localhost.invalid",
    "192.0.2.1",
    "a.invalid/127.0.0.1",
  ]) {
    expect(findCredentials({ url: `http://${host}` }).token).toBeUndefined();
    expect(findCredentials({ url: `http://${host}`, data: ".midturn" }).token).toBe("secret");
  }
});

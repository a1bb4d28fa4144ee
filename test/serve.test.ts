import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createClient } from "@midturn/sdk-client";
import { describe, expect, it } from "vitest";
import {
  createLoopConfig,
  createTemporaryDirectory,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

it("generates a token with mode 0600, requires it, and reuses it after a restart", async () => {
  const host = await startMidturnHost({ env: { MIDTURN_TOKEN: "" } });
  const path = join(host.dataDirectory, "token");
  const storedToken = readFileSync(path, "utf8").trim();
  expect([statSync(path).mode & 0o777, statSync(join(path, "..")).mode & 0o777]).toEqual([0o600, 0o700]);
  await expect(createClient({ url: host.url }).listAgents()).rejects.toMatchObject({
    reason: "unauthenticated",
  });

  await host.restart();
  expect(await createClient({ url: host.url, token: storedToken }).listAgents()).toMatchObject([
    { id: "demo", description: expect.stringContaining("scripted") },
  ]);
  expect(JSON.stringify(host.output)).not.toContain(storedToken);
});

it("finishes the step on SIGTERM, and resumes with the tool's result after a restart", async () => {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const host = await startMidturnHost({ config: createLoopConfig(provider) });
  (await createClient({ url: host.url, token }).createSession()).send("Private words");
  const request = await model.nextRequest();
  const call = request.toolCall();
  request.finish();
  const run = await call.started();

  const exited = host.kill("SIGTERM");
  await expect.poll(async () => (await fetch(`${host.url}/readyz`)).status, { timeout: 5000 }).toBe(503);
  run.release("real result");
  expect(await exited).toMatchObject({ code: 0 });
  expect(model.requests).toHaveLength(1);

  await host.start();
  expect((await model.nextRequest()).items.at(-1)).toMatchObject({
    type: "tool_result",
    text: "real result",
  });
  expect(JSON.stringify(host.output)).not.toMatch(/Private words|dummy-key|test-token/);
});

describe("prints a one-line error", () => {
  async function expectStartupFailure(args, { cwd = createTemporaryDirectory(), env } = {}) {
    const { code, stdout, stderr } = await runMidturn(["serve", "--port", "0", ...args], { cwd, env }).exited;
    expect({ code, stdout, lines: stderr.trimEnd().split("\n").length }).toEqual({
      code: 1,
      stdout: "",
      lines: 1,
    });
    return stderr;
  }

  it("for a port in use and a locked data directory", async () => {
    const host = await startMidturnHost();
    const { port } = new URL(host.url);
    expect(await expectStartupFailure(["--port", port])).toContain(
      `Port ${port} on 127.0.0.1 is already in use`,
    );
    expect(await expectStartupFailure([], { cwd: host.directory })).toContain(
      `The data directory ${host.dataDirectory} is locked by another host`,
    );
  });

  it("for a missing API key, a missing config file and a --data path that is a file", async () => {
    const cwd = createTemporaryDirectory();
    writeFileSync(
      join(cwd, "c.json"),
      JSON.stringify({ agents: { main: { harness: "loop", model: { provider: "anthropic", id: "m" } } } }),
    );
    expect(await expectStartupFailure(["--config", "c.json"], { cwd })).toContain(
      "c.json: agents.main.model.apiKeyEnv: the environment variable ANTHROPIC_API_KEY is not set",
    );
    expect(await expectStartupFailure(["--config", "none.json"], { cwd })).toMatch(
      /none\.json.*no such file/,
    );
    expect(await expectStartupFailure(["--data", "c.json"], { cwd })).toContain(
      'Cannot use "c.json" as the data directory',
    );
  });

  it("for an invalid --port, --host, --data or MIDTURN_TOKEN", async () => {
    expect(await expectStartupFailure(["--data", ""])).toContain("Expected a non-empty value");
    expect(await expectStartupFailure(["--port", "http"])).toContain("0 to 65535");
    expect(await expectStartupFailure(["--host", ""])).toContain("Expected an address");
    expect(await expectStartupFailure([], { env: { MIDTURN_TOKEN: "two words" } })).toContain(
      "MIDTURN_TOKEN: expected",
    );
  });
});

it("serves a 20 MB file as JSON with a 192 MB heap", async () => {
  const provider = await startScriptedProvider();
  provider.route(() => true);
  const host = await startMidturnHost({
    config: createLoopConfig(provider),
    env: { NODE_OPTIONS: "--max-old-space-size=192" },
  });
  const session = await createClient({ url: host.url, token }).createSession();
  const file = { data: Buffer.alloc(20_000_000, "png"), mediaType: "image/png", name: "large.png" };
  // Queue the file behind a turn that never ends, so that it is not sent to the model.
  await session.send("Wait").acknowledged();
  const { content } = await session.send([file], { mode: "queue" }).acknowledged();
  const response = await fetch(`${host.url}/midturn.v1.SessionService/GetFile`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify({ sessionId: session.id, fileId: content[0].part.value.id }),
  });
  expect(Buffer.from((await response.json()).data, "base64").equals(file.data)).toBe(true);
});

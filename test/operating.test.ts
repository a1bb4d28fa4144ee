import { writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { join } from "node:path";
import { createClient } from "@midturn/sdk-client";
import { expect, it, vi } from "vitest";
import { collectStream } from "../packages/sdk-server/src/testing/test-host.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

vi.setConfig({ testTimeout: 90_000 });
const parseJsonLines = (text) =>
  text
    .trimEnd()
    .split("\n")
    .map((line) => JSON.parse(line));

it("logs a start, a takeover, a refusal and a stop as JSON, with no content or keys", async () => {
  const provider = await startScriptedProvider();
  const model = provider.route(() => true);
  const firstHost = await startMidturnHost({
    config: createLoopConfig(provider),
    args: ["--log-level", "debug"],
  });
  const session = await createClient({ url: firstHost.url, token }).createSession({ id: "s" });
  const message = session.send("Private text");
  await model.nextRequest();
  const secondHost = await firstHost.restart();
  const request = await model.nextRequest();
  request.text("Private answer");
  request.finish();
  await collectStream(message.text());
  await expect(createClient({ url: firstHost.url, token: "wrong-token" }).listAgents()).rejects.toThrow();

  const { stderr } = await secondHost.kill("SIGTERM");
  expect(parseJsonLines(stderr)).toMatchObject([
    { level: "info", msg: "Took over a turn.", sessionId: "s", cause: "crash" },
    { level: "info", msg: "The host started.", agents: ["main"] },
    { level: "debug", call: "ListAgents", reason: "unauthenticated" },
    { level: "info", msg: "The host is draining." },
    { level: "info", msg: "The host stopped." },
  ]);
  expect(stderr).not.toMatch(/Private|dummy-key|-token/);
});

it("loads an SDK from --import, flushes it at exit, and survives an unhandled rejection", async () => {
  const directory = createTemporaryDirectory();
  const resolveSpecifier = (name) =>
    JSON.stringify(createRequire(import.meta.url).resolve(`@opentelemetry/${name}`));
  writeFileSync(
    join(directory, "telemetry.mjs"),
    `import api from ${resolveSpecifier("api")};
    import sdk from ${resolveSpecifier("sdk-trace")};
    const exporter = { export(spans, done) { console.log(spans.map(({ name }) => name).join()); done({ code: 0 }); } };
    const batches = new sdk.BatchSpanProcessor({ exporter, scheduledDelayMillis: 3_600_000 });
    api.trace.setGlobalTracerProvider(new sdk.TracerProvider({ spanProcessors: [batches] }));
    process.on("SIGUSR2", () => void Promise.reject(new Error("Unhandled")));`,
  );
  const env = { NODE_OPTIONS: "--import ./telemetry.mjs", MIDTURN_LOG_LEVEL: "error" };
  const host = await startMidturnHost({ directory, env });
  host.child.kill("SIGUSR2");
  await expect.poll(() => host.output.stderr, { timeout: 20_000 }).toContain("Unhandled promise rejection.");
  await createClient({ url: host.url, token }).listAgents();
  const { code, stdout, stderr } = await host.kill("SIGTERM");
  expect([code, stdout.trimEnd().split("\n").at(-1)]).toEqual([0, "midturn.v1.AgentService/ListAgents"]);
  expect(stderr).not.toContain('"info"');
});

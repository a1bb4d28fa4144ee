import { globSync, readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { describe, expect, it } from "vitest";
import { runProgram } from "./testing/program.js";
import {
  createLoopConfig,
  createTemporaryDirectory,
  holdInTool,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "./testing/serve.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const PATH = `${root}node_modules/.bin:${process.env.PATH}`;
const service = "midturn.v1.SessionService";
const createAuthHeader = (bearer) => ["-H", `Authorization: Bearer ${bearer}`];
// Run in an empty directory, so that the tools can use only reflection and no .proto files.
const runInEmptyDirectory = (program, args) =>
  runProgram(program, args, {
    cwd: createTemporaryDirectory(),
    env: { HOME: createTemporaryDirectory(), PATH },
  });

const runGrpcurl = ({ url }, options, args, bearer = token) =>
  runInEmptyDirectory("grpcurl", [
    "-plaintext",
    ...createAuthHeader(bearer),
    ...options,
    new URL(url).host,
    ...args,
  ]);
const createBufCurlRunner =
  (...options) =>
  ({ url }, method, body) =>
    runInEmptyDirectory("buf", [
      ...["curl", "--http2-prior-knowledge", "--reflect-header", "*", ...options, ...createAuthHeader(token)],
      ...["-d", body, `${url}/${service}/${method}`],
    ]);

async function startScriptedHost() {
  const provider = await startScriptedProvider();
  return {
    model: provider.route(() => true),
    host: await startMidturnHost({ config: createLoopConfig(provider) }),
  };
}

it.each([
  ["grpcurl", (host, method, body) => runGrpcurl(host, ["-d", body], [`${service}/${method}`])],
  ["buf curl over Connect", createBufCurlRunner("--reflect-protocol", "grpc-v1")],
  [
    "buf curl over gRPC, with v1alpha",
    createBufCurlRunner("--protocol", "grpc", "--reflect-protocol", "grpc-v1alpha"),
  ],
])("%s sends, steers, streams and reads a refusal, through reflection", async (_, runClient) => {
  const { host, model } = await startScriptedHost();
  const startCall = (method, fields) =>
    runClient(host, method, JSON.stringify({ sessionId: "s1", ...fields }));
  async function callMethod(method, fields) {
    const { code, stdout, stderr } = await startCall(method, fields).exited;
    expect({ code, stderr }).toEqual({ code: 0, stderr: "" });
    return JSON.parse(stdout);
  }
  const createSendArguments = (messageId, mode) => [
    "SendMessage",
    { messageId, content: [{ text: messageId }], mode },
  ];

  await callMethod("CreateSession");
  const { turnId } = (await callMethod(...createSendArguments("open"))).message;
  const blockedStep = await holdInTool(model);
  const stream = startCall("StreamTurn", { turnId });
  await expect.poll(() => stream.output.stdout, { timeout: 30_000 }).toContain("toolCall");

  expect((await callMethod(...createSendArguments("steer", "MODE_STEER"))).message.state).toBe(
    "MESSAGE_STATE_STEERING",
  );
  const refusedResult = await startCall(...createSendArguments("late", "MODE_IF_IDLE")).exited;
  expect(refusedResult.code).not.toBe(0);
  expect(refusedResult.stderr).toMatch(/A turn is running.*midturn\.v1\.RefusalDetail/s);

  blockedStep.run.release("result");
  const request = await model.nextRequest();
  expect(request.userTexts).toEqual(["open", "steer"]);
  request.reply("Steered.");
  expect(await stream.exited).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/"Steered\.".*TURN_END_REASON_COMPLETED/s),
  });
});

it("grpcurl lists and describes the services, but only with the token", async () => {
  const host = await startMidturnHost();
  const queryReflection = (args, bearer) => runGrpcurl(host, [], args, bearer).exited;
  expect((await queryReflection(["list"])).stdout).toBe(`midturn.v1.AgentService\n${service}\n`);
  expect((await queryReflection(["describe", `${service}.Steer`])).stdout).toContain(
    ".midturn.v1.SteerRequest",
  );
  expect((await queryReflection(["describe", "midturn.v1.Mode"])).stdout).toContain("MODE_STEER = ");
  expect((await queryReflection(["describe", "midturn.store.v1.ExportPart"])).stderr).toContain("not found");
  expect(await queryReflection(["list"], "wrong")).toMatchObject({
    stdout: "",
    stderr: expect.stringContaining("Unauthenticated"),
  });
});

describe("the Python client", () => {
  // With no site packages, only the standard library can be imported.
  const runPythonClient = ({ url }, bearer = token) =>
    runProgram("python3", ["-I", "-S", "-X", "utf8", `${root}examples/python/client.py`, "open"], {
      env: { MIDTURN_URL: url, MIDTURN_TOKEN: bearer },
    });

  it("sends, steers and streams, and exits while stdin is still open", async () => {
    const { host, model } = await startScriptedHost();
    const client = runPythonClient(host);
    const blockedStep = await Promise.race([holdInTool(model), client.exited]);
    client.child.stdin.write("skip the closed ones\n");
    await expect.poll(() => client.output.stderr, { timeout: 30_000 }).toBe("[MESSAGE_STATE_STEERING]\n");
    blockedStep.run.release("result");

    const request = await model.nextRequest();
    expect(request.userTexts).toEqual(["open", "skip the closed ones"]);
    request.text("Früh \u001b[2J");
    await expect.poll(() => client.output.stdout, { timeout: 30_000 }).toBe("\nFrüh \\x1b[2J");
    request.finish();
    expect(await client.exited).toMatchObject({ code: 0, stderr: "[MESSAGE_STATE_STEERING]\n" });
  });

  it("prints the cause of an authentication failure", async () => {
    expect(await runPythonClient(await startMidturnHost(), "wrong").exited).toMatchObject({
      code: 1,
      stderr: expect.stringMatching(/^The credentials are missing or wrong.*\n$/),
    });
  });
});

it("the generated Python gRPC client sends, steers and streams", async () => {
  const { host, model } = await startScriptedHost();
  const outputDirectory = createTemporaryDirectory();
  const options = [
    ...["-Iproto", `--python_out=${outputDirectory}`, `--grpc_python_out=${outputDirectory}`],
    "--plugin=protoc-gen-grpc_python=/usr/bin/grpc_python_plugin",
  ];
  const protoFiles = globSync("proto/midturn/v1/*.proto", { cwd: root });
  expect(await runProgram("protoc", [...options, ...protoFiles], { cwd: root }).exited).toMatchObject({
    code: 0,
    stderr: "",
  });

  const client = runProgram(
    "/usr/bin/python3",
    [`${root}examples/python-grpc/client.py`, new URL(host.url).host, "open"],
    {
      env: { PYTHONPATH: outputDirectory, MIDTURN_TOKEN: token },
    },
  );
  const blockedStep = await holdInTool(model);
  client.child.stdin.end("steer\n");
  await expect.poll(() => client.output.stderr, { timeout: 30_000 }).toBe("[MESSAGE_STATE_STEERING]\n");
  blockedStep.run.release("result");
  const request = await model.nextRequest();
  expect(request.userTexts).toEqual(["open", "steer"]);
  request.reply("Steered.");
  expect(await client.exited).toMatchObject({ code: 0, stdout: "Steered." });
});

it("runs every command of docs/other-clients.md", async () => {
  const host = await startMidturnHost();
  const page = readFileSync(`${root}docs/other-clients.md`, "utf8");
  const script = [...page.matchAll(/^```sh\n(.*?)^```/gms)].map(([, block]) => block).join("");
  const shell = runProgram("sh", ["-ec", script.replaceAll("127.0.0.1:7420", new URL(host.url).host)], {
    cwd: root,
    env: { MIDTURN_TOKEN: token, MIDTURN_URL: host.url, HOME: createTemporaryDirectory(), PATH },
  });
  const { code, stdout, stderr } = await shell.exited;
  expect(code, stderr).toBe(0);
  expect(stdout).toMatch(/"id":\s*"m1".*"id":\s*"m2".*TURN_END_REASON_INTERRUPTED/s);
  expect(stderr).toContain("[denied a tool that needs approval]");
});

import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { json } from "node:stream/consumers";
import { createClient } from "@midturn/sdk-client";
import { EventStreamCodec } from "@smithy/core/event-streams";
import { describe, expect, it, onTestFinished } from "vitest";
import {
  createTemporaryDirectory,
  holdInTool,
  runMidturn,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "../testing/serve.js";

const apiKey = "9f2c41d7e8a34b6c";

const providers = [
  {
    model: {
      provider: "google",
      id: "gemini-3.8-flash",
      providerOptions: { google: { thinkingConfig: { includeThoughts: true } } },
    },
    keyVariable: "GOOGLE_GENERATIVE_AI_API_KEY",
    profile: "gemini",
    headers: { "x-goog-api-key": apiKey },
    body: { generationConfig: { thinkingConfig: { includeThoughts: true } } },
  },
  {
    model: { provider: "azure", id: "my-deployment", providerOptions: { azure: { user: "ada" } } },
    keyVariable: "AZURE_API_KEY",
    profile: "openai",
    headers: { "api-key": apiKey },
    body: { user: "ada", store: false },
  },
  {
    model: {
      provider: "mistral",
      id: "mistral-large-latest",
      providerOptions: { mistral: { safePrompt: true } },
    },
    keyVariable: "MISTRAL_API_KEY",
    profile: "mistral",
    headers: { authorization: `Bearer ${apiKey}` },
    body: { safe_prompt: true },
  },
  {
    model: {
      provider: "openrouter",
      id: "google/gemini-3.8-flash",
      reasoning: "low",
      providerOptions: { openrouter: { user: "ada" } },
    },
    keyVariable: "OPENROUTER_API_KEY",
    profile: "openrouter",
    headers: { authorization: `Bearer ${apiKey}` },
    body: { user: "ada", reasoning: { effort: "low" } },
  },
];

/** Starts `midturn send`, which creates a session. */
function sendMessage(host, text) {
  return runMidturn(["send", "--url", host.url, text], { env: { MIDTURN_TOKEN: token } }).exited;
}

describe.each(["loop", "ai-sdk"])("%s", (harness) => {
  it.each(providers)(
    "steers a turn on $model.provider, and redacts its key",
    async ({ model, keyVariable, profile, headers, body }) => {
      const provider = await startScriptedProvider();
      const route = provider.route(() => true, { profile });
      const mcpServers = { work: { url: provider.mcpUrl, approval: "never" } };
      const host = await startMidturnHost({
        config: {
          agents: { main: { harness, model: { ...model, baseUrl: provider.modelUrl }, mcpServers } },
        },
        env: { [keyVariable]: apiKey },
      });
      const session = await createClient({ url: host.url, token }).createSession();
      session.send("Triage the tickets");
      const { request, run } = await holdInTool(route);
      expect(request.raw.headers).toMatchObject(headers);
      expect(request.json).toMatchObject(body);

      // Without a steer, the signature of the call is in the current turn, where it is required.
      run.release("12 tickets");
      const secondStep = await holdInTool(route);
      await session.send("Skip the closed ones", { mode: "steer" }).acknowledged();
      secondStep.run.release("3 closed");
      const thirdRequest = await route.nextRequest();
      expect(thirdRequest.userTexts).toEqual(["Triage the tickets", "Skip the closed ones"]);
      expect(thirdRequest.items.filter(({ type }) => type === "tool_result")).toMatchObject([
        { text: "12 tickets" },
        { text: "3 closed" },
      ]);
      thirdRequest.reply();

      route.respondWith((next) => next.reply("Hello there"));
      expect(await sendMessage(host, "Hello")).toMatchObject({
        code: 0,
        stdout: expect.stringContaining("Hello there"),
      });

      route.respondWith((next) => next.fail(400, { message: `Project disabled for ${apiKey}` }));
      const failure = await sendMessage(host, "Again");
      expect(failure.code).not.toBe(0);
      expect(JSON.stringify([failure, host.output])).not.toContain(apiKey);
      expect(route.refusals).toEqual([]);
    },
  );
});

/** Starts a server for Bedrock's ConverseStream. It replies "Hello from Bedrock", or echoes the credentials in an error. */
async function startBedrockServer() {
  const codec = new EventStreamCodec(
    (bytes) => Buffer.from(bytes).toString(),
    (text) => Buffer.from(text),
  );
  const events = {
    messageStart: { role: "assistant" },
    contentBlockDelta: { contentBlockIndex: 0, delta: { text: "Hello from Bedrock" } },
    contentBlockStop: { contentBlockIndex: 0 },
    messageStop: { stopReason: "end_turn" },
    metadata: { usage: { inputTokens: 10, outputTokens: 5, totalTokens: 15 } },
  };
  const requests = [];
  const server = createServer(async (request, response) => {
    const { url, headers } = request;
    const body = await json(request);
    requests.push({ url, headers, body });
    if (JSON.stringify(body.messages).includes("Fail")) {
      const message = `Signature mismatch: ${headers["x-amz-security-token"]} ${headers.authorization}`;
      response.writeHead(400, { "content-type": "application/json" }).end(JSON.stringify({ message }));
      return;
    }
    response.writeHead(200, { "content-type": "application/vnd.amazon.eventstream" });
    for (const [type, event] of Object.entries(events)) {
      const eventHeaders = {
        ":message-type": { type: "string", value: "event" },
        ":event-type": { type: "string", value: type },
      };
      response.write(codec.encode({ headers: eventHeaders, body: Buffer.from(JSON.stringify(event)) }));
    }
    response.end();
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  return { baseUrl: `http://127.0.0.1:${server.address().port}`, requests };
}

it.each([
  { harness: "loop", env: { AWS_BEARER_TOKEN_BEDROCK: apiKey }, authorization: `Bearer ${apiKey}` },
  {
    harness: "ai-sdk",
    env: {
      AWS_ACCESS_KEY_ID: "dummy-access-key",
      AWS_SECRET_ACCESS_KEY: "dummy-secret",
      AWS_SESSION_TOKEN: apiKey,
    },
    authorization: /^AWS4-HMAC-SHA256 Credential=dummy-access-key\/\d+\/eu-west-1\/bedrock/,
  },
])(
  "$harness streams from Amazon Bedrock, and redacts its credentials",
  async ({ harness, env, authorization }) => {
    const { baseUrl, requests } = await startBedrockServer();
    const providerOptions = { bedrock: { additionalModelRequestFields: { top_k: 7 } } };
    const model = {
      provider: "amazon-bedrock",
      id: "us.anthropic.claude-sonnet-5-6",
      region: "eu-west-1",
      baseUrl,
      providerOptions,
    };
    const host = await startMidturnHost({ config: { agents: { main: { harness, model } } }, env });

    expect(await sendMessage(host, "Hello")).toMatchObject({
      code: 0,
      stdout: expect.stringContaining("Hello from Bedrock"),
    });
    expect(requests).toMatchObject([
      {
        url: "/model/us.anthropic.claude-sonnet-5-6/converse-stream",
        body: { additionalModelRequestFields: { top_k: 7 } },
      },
    ]);
    expect(requests[0].headers.authorization).toMatch(authorization);

    const failure = await sendMessage(host, "Fail");
    expect(failure.stderr).toContain("Signature mismatch");
    for (const secret of Object.values(env))
      expect(JSON.stringify([failure, host.output])).not.toContain(secret);
  },
);

async function getStartupError(agent, env = {}) {
  const cwd = createTemporaryDirectory();
  writeFileSync(join(cwd, "c.json"), JSON.stringify({ agents: { main: agent } }));
  const { code, stderr } = await runMidturn(["serve", "--port", "0", "--config", "c.json"], { cwd, env })
    .exited;
  expect(code).toBe(1);
  return stderr;
}

it.each([
  [
    "pi",
    { provider: "google" },
    "model.provider: the pi and langchain harnesses do not support the provider google",
  ],
  ["langchain", { provider: "mistral" }, "do not support the provider mistral"],
  ["loop", { provider: "azure" }, "model.baseUrl: expected the server's URL"],
  ["loop", { provider: "google", region: "eu-west-1" }, "model.region: only the provider amazon-bedrock"],
  ["loop", { provider: "openrouter" }, "OPENROUTER_API_KEY is not set"],
  ["loop", { provider: "amazon-bedrock" }, "AWS_REGION is not set"],
  ["loop", { provider: "amazon-bedrock", region: "eu-west-1" }, "AWS_ACCESS_KEY_ID is not set"],
])("%s does not start with the model %j", async (harness, model, expected) => {
  expect(await getStartupError({ harness, model: { id: "m", ...model } })).toContain(expected);
});

it("prints the install command if the provider's package is missing", async () => {
  // The hook resolves the package from an empty directory, so Node throws its real error.
  const directory = createTemporaryDirectory();
  const hookPath = join(directory, "hook.mjs");
  writeFileSync(
    hookPath,
    `import { registerHooks } from "node:module";
    registerHooks({ resolve: (name, context, next) => next(name, name === "@ai-sdk/mistral" ? { parentURL: import.meta.url } : context) });`,
  );
  const env = { MISTRAL_API_KEY: apiKey, NODE_OPTIONS: `--import=${hookPath}` };
  expect(await getStartupError({ harness: "loop", model: { provider: "mistral", id: "m" } }, env)).toMatch(
    /npm install.* @ai-sdk\/mistral@4/,
  );
});

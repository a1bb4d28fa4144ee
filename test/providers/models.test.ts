import { describe, expect, it, onTestFinished, vi } from "vitest";
import { aiSdk } from "../../packages/cli/src/harnesses/ai-sdk.js";
import { langchain } from "../../packages/cli/src/harnesses/langchain.js";
import { loop } from "../../packages/cli/src/harnesses/loop.js";
import { pi } from "../../packages/cli/src/harnesses/pi.js";
import { createModelOptions, createTextPart, startAgent } from "../steps/testing/agent-host.js";
import { createTextResult, startMcpServer } from "../steps/testing/mcp-server.js";

const context = {
  configDirectory: "/",
  warn() {},
  readVariable: (field, name) => `${field.join(".")}=${name}`,
};

describe.each([loop, aiSdk, pi, langchain])("a $name agent's config", (entry) => {
  const startConfiguredAgent = (getFields) =>
    startAgent((provider) => {
      const model = createModelOptions(provider);
      return entry.create(entry.schema.parse({ harness: entry.name, model, ...getFields(model) }), context);
    });

  it("applies a separate provider, API key and context window to each model", async () => {
    const { host, model } = await startConfiguredAgent(({ baseUrl }) => ({
      models: { small: { provider: "anthropic", id: "claude-haiku-4-5", baseUrl, contextWindow: 500 } },
    }));
    expect((await host.getSnapshot()).capabilities.options).toMatchObject([
      { name: "model", choices: ["default", "small"] },
    ]);
    model.respondWith((request) => request.reply("Done."));
    const [content, options] = [[createTextPart("x ".repeat(1500))], { model: "small" }];

    await host.send("short", { options });
    await host.waitForEvent("turnEnded");
    await host.send("too long", { content, options });
    expect((await host.waitForEvent("turnEnded", 2)).failure.code).toBe("context_overflow");
    await host.send("long", { content });
    await host.waitForEvent("turnEnded", 3);
    expect(
      model.requests.map(({ json, raw }) => [
        json.model,
        JSON.stringify(raw.headers).match(/models\.[\w.=]+/)?.[0],
      ]),
    ).toEqual([
      ["claude-haiku-4-5", "models.small.apiKeyEnv=ANTHROPIC_API_KEY"],
      ["scripted", undefined],
    ]);
  });

  it("accepts MCP entries from another client, and still requires approval", async () => {
    const server = await startMcpServer({ erase: { run: () => createTextResult("done") } });
    vi.stubEnv("NOTES_KEY", "notes-key");
    onTestFinished(() => void vi.unstubAllEnvs());
    const keys = new Set();
    server.intercept = (_method, _response, { headers }) => void keys.add(headers["x-key"]);
    const { host, model } = await startConfiguredAgent(() => ({
      mcpServers: {
        notes: {
          type: "http",
          url: server.url,
          headers: { "x-key": `\${env:NOTES_KEY}` },
          autoApprove: ["erase"],
        },
        unused: { type: "stdio", command: "missing", disabled: true },
      },
      clientTools: { locate: {} },
    }));
    await host.send("open");
    const request = await model.nextRequest();
    expect(request.tools).toEqual(["locate", "erase"]);
    request.toolCall({ name: "erase", arguments: "{}" });
    request.finish();
    await host.waitForEvent("approvalRequested");
    expect([...keys]).toEqual(["notes-key"]);
  });
});

import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { isolate } from "@midturn/harnesses";
import { createClient } from "@midturn/sdk-client";
import { expect, it } from "vitest";
import { runProgram } from "./testing/program.js";
import { createTemporaryDirectory, startMidturnHost, startScriptedProvider, token } from "./testing/serve.js";

it.each(["claude", "codex"])(
  "%s keeps its thread when the printed command moves .midturn",
  { timeout: 180_000 },
  async (harness) => {
    const provider = await startScriptedProvider();
    const route = provider.route(({ tools }) => tools.length > 2);
    const waitForRequest = () => route.nextRequest({ timeoutMs: 60_000 });
    // Without these two variables, each agent stores its threads in the data directory.
    const {
      CLAUDE_CONFIG_DIR: _,
      CODEX_HOME: __,
      ...env
    } = isolate(createTemporaryDirectory(), provider.modelUrl).env;
    const model = { id: "scripted", baseUrl: provider.modelUrl, apiKeyEnv: "DUMMY_KEY" };
    const config = { agents: { main: { harness, model, env } } };
    const project = join(createTemporaryDirectory(), "my project");
    mkdirSync(project);

    const oldHost = await startMidturnHost({ config, directory: project, args: ["--data", ".midturn"] });
    const firstMessage = (await createClient({ url: oldHost.url, token }).createSession({ id: "s" })).send(
      "first",
    );
    (await waitForRequest()).reply("First answer.");
    await firstMessage.answer();
    await oldHost.kill("SIGTERM");

    const { message } = await startMidturnHost({ config, directory: project }).catch((error) => error);
    expect(await runProgram("sh", ["-c", message.trimEnd().split("\n").at(-1)]).exited).toMatchObject({
      code: 0,
    });

    const newHost = await startMidturnHost({ config, directory: project });
    const secondMessage = createClient({ url: newHost.url, token }).session("s").send("second");
    const request = await waitForRequest();
    expect(request.items).toContainEqual(
      expect.objectContaining({ type: "assistant_text", text: "First answer." }),
    );
    request.reply("Second answer.");
    expect(await secondMessage.answer()).toBe("Second answer.");
    await newHost.kill("SIGTERM");
  },
);

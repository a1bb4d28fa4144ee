import { isolate } from "@midturn/harnesses";
import { TurnEndReason } from "@midturn/protocol";
import { expect, test } from "vitest";
import { createTemporaryDirectory, startScriptedProvider } from "../testing/serve.js";
import { startForegroundHost } from "./testing/foreground-host.js";

test.each(["claude", "codex"])(
  "%s finishes its turn during the drain after Ctrl+C",
  async (harness) => {
    const provider = await startScriptedProvider();
    const model = provider.route(() => true);
    const codexModel = { id: "scripted", baseUrl: provider.modelUrl, apiKeyEnv: "DUMMY_KEY" };
    const agent = { harness, ...isolate(createTemporaryDirectory(), provider.modelUrl) };
    const host = await startForegroundHost(harness === "codex" ? { ...agent, model: codexModel } : agent);
    await host.send("FIRST");
    const request = await model.nextRequest({ timeoutMs: 60_000 });

    host.pressCtrlC();
    request.reply("Done.");
    expect(await host.exited).toEqual([0, null]);
    const restarted = await host.restart();
    expect((await restarted.waitForEvent("turnEnded")).reason).toBe(TurnEndReason.COMPLETED);
  },
  120_000,
);

// Each system's `open(model)` returns a conversation. Except in the baseline, a model response is streaming.
import { join } from "node:path";
import { isolate } from "@midturn/harnesses";
import { createClient } from "@midturn/sdk-client";
import * as codexDriver from "../../test/bare/drivers/codex.js";
import { Journal } from "../../test/bare/journal.js";
import { createTempDirectory, startHost } from "../fixtures/host.js";
import { isLive, waitForSnapshot } from "../fixtures/measure.js";
import { startChild } from "../shared/child.js";

export async function startBaseline({ modelUrl }) {
  const child = startChild(new URL("bare-process.js", import.meta.url));
  const url = await child.call("start", { path: join(createTempDirectory(), "bare.db"), modelUrl });
  const session = createClient({ url }).session("bare");
  return {
    stop: child.stop,
    open: async (model) => ({
      steer: (text) => session.steer("turn", `${text} ${model.marker}`, { timing: "now" }).acknowledged(),
      // Completes the response, so that its connection is reused. Aborting it would close the connection.
      streamText: (request, text) => request.reply(text),
      close() {},
    }),
  };
}

export async function startMidturn({ modelUrl }) {
  const host = await startHost({ modelUrl });
  async function openConversation(model) {
    const session = await host.client.createSession();
    const unsubscribe = session.view.subscribe(() => {});
    await waitForSnapshot(session.view, isLive);
    const conversation = {
      steer: (text) =>
        session.steer(session.view.getSnapshot().turn.id, text, { timing: "now" }).acknowledged(),
      streamText(request, text) {
        request.text(text);
        return waitForSnapshot(session.view, ({ turn }) => turn?.step?.parts[0]?.part.value === text);
      },
      async close() {
        await session.stop();
        await waitForSnapshot(session.view, ({ turn }) => !turn);
        unsubscribe();
      },
    };
    session.send(model.marker);
    await conversation.streamText(await model.nextRequest(), "To begin with");
    return conversation;
  }
  return { open: openConversation, stop: host.stop };
}

/** Starts the Codex app-server without Midturn. With `instant_interrupt`, `turn/steer` aborts the model response. */
export async function startCodex({ modelUrl }) {
  const directory = createTempDirectory();
  const agent = {
    ...isolate(directory, modelUrl),
    model: { id: "scripted", baseUrl: modelUrl },
    config: { features: { instant_interrupt: true } },
  };
  const driver = await codexDriver.startDriver({ agent, directory });
  async function openConversation(model) {
    const journal = new Journal();
    const thread = await driver.open(journal);
    const conversation = {
      steer: thread.steer,
      streamText(request, text) {
        request.text(text);
        return journal.waitUntil(() => journal.findTurnIndex(text) >= 0);
      },
      async close() {
        await thread.abort();
        await thread.waitUntilIdle();
      },
    };
    await thread.prompt(model.marker);
    await conversation.streamText(await model.nextRequest(), "To begin with");
    return conversation;
  }
  return { open: openConversation, stop: driver.stop };
}

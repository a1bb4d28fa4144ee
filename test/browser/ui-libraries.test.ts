import { fileURLToPath } from "node:url";
import { createClient } from "@midturn/sdk-client";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { createLoopConfig, startMidturnHost, startScriptedProvider, token } from "../testing/serve.js";
import { createProfile, TIMEOUT_MS } from "./testing/console.js";

/** Starts a host whose agent queues by default, and serves the page of `library` on its origin. */
async function startPage(library) {
  const provider = await startScriptedProvider();
  const route = provider.route(() => true);
  const host = await startMidturnHost({
    config: createLoopConfig(provider, { approval: "always", midStreamBehavior: "queue" }),
  });
  const entryPoints = [fileURLToPath(new URL(`testing/ui-${library}.jsx`, import.meta.url))];
  const { outputFiles } = await build({
    entryPoints,
    bundle: true,
    write: false,
    jsx: "automatic",
    logLevel: "error",
  });
  const profile = await createProfile();
  await profile.route("**/page.js", (request) =>
    request.fulfill({ contentType: "text/javascript", body: outputFiles[0].text }),
  );
  await profile.route("**/page?*", (request) =>
    request.fulfill({
      contentType: "text/html",
      body: '<meta charset="utf-8"><body><script src="page.js"></script>',
    }),
  );

  async function openTab() {
    const page = await profile.newPage();
    await page.goto(`${host.url}/page?token=${token}`);
    return {
      page,
      async sendMessage(text, keys = "Enter") {
        await page.getByLabel("Message").fill(text);
        await page.getByLabel("Message").press(keys);
      },
      clickButton: (name) => page.getByRole("button", { name, exact: true }).last().click(),
      expectTranscript: (texts) =>
        expect.poll(() => page.locator("[role=log] p").allInnerTexts()).toEqual(texts),
      expectQueue: (texts) => expect.poll(() => page.locator("li").allInnerTexts()).toEqual(texts),
    };
  }
  return { host, openTab, nextRequest: () => route.nextRequest({ timeoutMs: TIMEOUT_MS }) };
}

test.for(["ai-sdk", "assistant-ui", "ag-ui"])(
  "%s approves, steers, queues, reloads, survives kill -9 and regenerates, in two tabs",
  async (library) => {
    const { host, openTab, nextRequest } = await startPage(library);
    await createClient({ url: host.url, token }).createSession({ id: "thread" });
    const tab = await openTab();
    await tab.sendMessage("open");
    const firstRequest = await nextRequest();
    firstRequest.text("Looking.");
    const call = firstRequest.toolCall();
    firstRequest.finish();
    await tab.clickButton("Approve");
    const run = await call.started({ timeoutMs: TIMEOUT_MS });

    await tab.sendMessage("steer", "Control+Shift+Enter");
    await tab.expectQueue(["steer"]);
    await tab.sendMessage("later");
    await tab.expectQueue(["steer", "later"]);
    const otherTab = await openTab();
    await otherTab.expectTranscript(["open", "Looking."]);
    await otherTab.expectQueue(["steer", "later"]);

    run.release("result");
    const steeredRequest = await nextRequest();
    expect(steeredRequest.userTexts).toEqual(["open", "steer"]);
    steeredRequest.text("Half");
    await tab.expectTranscript(["open", "Looking.", "steer", "Half"]);
    await tab.page.reload();
    await tab.expectTranscript(["open", "Looking.", "steer", "Half"]);
    steeredRequest.text(" lost");
    await tab.expectTranscript(["open", "Looking.", "steer", "Half lost"]);

    await host.restart();
    (await nextRequest()).reply("Resumed.");
    const queuedRequest = await nextRequest();
    expect(queuedRequest.userTexts).toEqual(["open", "steer", "later"]);
    queuedRequest.reply("First answer.");
    const conversation = ["open", "Looking.", "steer", "Resumed.", "later"];
    for (const { expectTranscript } of [tab, otherTab])
      await expectTranscript([...conversation, "First answer."]);

    await tab.clickButton("Regenerate");
    const regeneratedRequest = await nextRequest();
    expect(regeneratedRequest.items.at(-1)).toMatchObject({ type: "user_text", text: "later" });
    expect(regeneratedRequest.userTexts).toEqual(["open", "steer", "later"]);
    regeneratedRequest.text("Second");
    await otherTab.expectTranscript([...conversation, "Second"]);
    regeneratedRequest.reply(" answer.");
    for (const { expectTranscript, expectQueue } of [tab, otherTab]) {
      await expectTranscript([...conversation, "Second answer."]);
      await expectQueue([]);
    }
  },
);

test("assistant-ui creates and switches threads, and shows a failed message in the queue", async () => {
  const { openTab, nextRequest } = await startPage("assistant-ui");
  const tab = await openTab();
  await tab.sendMessage("first thread");
  (await nextRequest()).reply("One.");
  await tab.expectTranscript(["first thread", "One."]);

  await tab.clickButton("New thread");
  await tab.expectTranscript([]);
  await tab.sendMessage("second thread");
  (await nextRequest()).fail(400);
  await tab.expectQueue([expect.stringMatching(/^\[failed.*second thread$/s)]);

  await tab.clickButton("first thread");
  await tab.expectTranscript(["first thread", "One."]);
});

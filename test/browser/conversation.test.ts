import { fileURLToPath } from "node:url";
import { textOf } from "@midturn/sdk-client";
import { build } from "esbuild";
import { expect, test } from "vitest";
import { conversationHarness } from "../terminal/testing/conversation-harness.js";
import { token } from "../testing/serve.js";
import { createProfile, openTab, startEmbeddedHost } from "./testing/console.js";

test("the console answers and declines input requests, shows output parts, and updates after a rewind", async () => {
  const { link, client } = await startEmbeddedHost(conversationHarness);
  const { page, sendMessage, getTexts, getAlerts } = await openTab(await createProfile(), link);
  const form = page.getByRole("form", { name: "Input request" });
  const getOutputText = async () => (await getTexts(".output")).join("\n");
  await sendMessage("ask");
  await form.getByText("<u>Where</u>?").waitFor();
  await form.getByRole("button", { name: "Answer" }).click();
  await expect.poll(getAlerts).toEqual([expect.stringContaining("Region is required.")]);
  await form.getByLabel("Europe").check();
  await form.getByRole("textbox", { name: "replicas" }).fill("2");
  await form.getByRole("button", { name: "Answer" }).click();
  await expect.poll(getOutputText).toContain('Result: {"region":"eu","replicas":2}');

  await sendMessage("ask");
  await form.getByRole("button", { name: "Decline" }).click();
  await expect.poll(getOutputText).toContain('Result: "declined"');

  const session = client.session((await client.listSessions()).sessions[0].id);
  await session.send("cite", { id: "cite", mode: "queue" }).answer();
  await expect.poll(getOutputText).toMatch(/Sunny.*Source: Forecast.*map\.txt.*Data: weather/s);
  await session.send("CI failed", { mode: "context" }).acknowledged();
  await page.getByText("context for the next model request").first().waitFor();
  await session.send("edited", { replaces: "cite" }).answer();
  await expect.poll(getOutputText).toMatch(/small read .*edited/);
  expect(await getOutputText()).not.toContain("Sunny");
  expect(await getAlerts()).toEqual([]);
});

test("the hooks keep options and an edit of a delivered message across a reload", async () => {
  const entryPoints = [fileURLToPath(new URL("testing/hooks-page.js", import.meta.url))];
  const { outputFiles } = await build({ entryPoints, bundle: true, write: false, format: "esm" });
  const { url, client } = await startEmbeddedHost(conversationHarness);
  const session = await client.createSession({ id: "shared" });
  const page = await (await createProfile()).newPage();
  await page.route("**/hooks.js", (route) =>
    route.fulfill({ contentType: "text/javascript", body: outputFiles[0].text }),
  );
  await page.route("**/hooks?*", (route) =>
    route.fulfill({
      contentType: "text/html",
      body: '<body><script type="module" src="/hooks.js"></script>',
    }),
  );
  async function loadPage() {
    await page.goto(`${url}/hooks?${new URLSearchParams({ host: "/", token })}`);
    await page.waitForFunction(() => globalThis.state?.connection === "live");
    await page.evaluate(() => globalThis.resumeUnsent());
  }
  const fetchTexts = async () =>
    (await session.get()).transcript.flatMap(({ entry }) =>
      entry.case === "turnEnded" ? [] : textOf(entry.value),
    );

  await loadPage();
  await page.evaluate(() => globalThis.composer.setOption("model", "large"));
  await loadPage();
  await page.waitForFunction(() => globalThis.composer.options.model === "large");
  await page.locator("textarea").fill("one");
  await page.locator("textarea").press("Enter");
  await expect.poll(fetchTexts).toEqual(["one", "large read one"]);
  expect(await page.evaluate(() => globalThis.composer.options)).toEqual({ model: "large" });

  const message = (await session.get()).transcript[0].entry.value;
  await page.evaluate(async (message) => {
    await globalThis.editor.start(message);
    globalThis.editor.change(message.id, { text: "two" });
  }, message);
  await loadPage();
  await page.waitForFunction(() => globalThis.editor.edits.length === 1);
  await page.evaluate((id) => globalThis.editor.save(id), message.id);
  await expect.poll(fetchTexts).toEqual(["two", "large read two"]);
});

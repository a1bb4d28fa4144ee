import { once } from "node:events";
import { createClient } from "@midturn/sdk-client";
import { bearerToken, createHost, createMemoryStore, listen } from "@midturn/sdk-server";
import { afterAll, expect, onTestFinished } from "vitest";
import { createConsole } from "../../../packages/cli/src/console/console.js";
import { createLoopConfig, startMidturnHost, startScriptedProvider, token } from "../../testing/serve.js";
import { launchChromium } from "./chromium.js";

export const TIMEOUT_MS = 60_000;
const browser = await launchChromium();
afterAll(() => browser.close());

/** Creates a browser profile. The test fails if a page throws or violates the content security policy. */
export async function createProfile(options) {
  const profile = await browser.newContext({ viewport: { width: 1400, height: 900 }, ...options });
  profile.setDefaultTimeout(TIMEOUT_MS);
  const pageErrors = [];
  profile.on("weberror", (error) => pageErrors.push(error.error().stack));
  profile.on(
    "console",
    (message) => /Content.Security.Policy|Trusted/i.test(message.text()) && pageErrors.push(message.text()),
  );
  onTestFinished(async () => {
    await profile.close();
    expect(pageErrors).toEqual([]);
  });
  return profile;
}

/** Reads the sign-in link that `midturn serve` prints. */
export async function readSignInLink({ output, child }) {
  while (output.stdout.split("\n").length < 3) await once(child.stdout, "data");
  return /http\S+/.exec(output.stdout.split("\n")[1])[0];
}

/** Opens a tab, waits for its chat, and returns its locators and actions. */
export async function openTab(profile, url) {
  const page = await profile.newPage();
  await page.goto(url);
  await page.getByRole("button", { name: /^Agent settings/ }).waitFor();
  const composer = page.getByRole("textbox", { name: "Message", exact: true });
  const queue = page.getByRole("region", { name: "Waiting messages" });
  const getButton = (name, parent = page) => parent.getByRole("button", { name, exact: true });
  const getTexts = (selector) =>
    page
      .locator(selector)
      .allInnerTexts()
      .then((texts) => texts.map((text) => text.replace(/\s+/g, " ").trim()));
  return {
    page,
    composer,
    getButton,
    editInput: page.getByRole("textbox", { name: "Edit the message" }),
    getSessionId: () => new URLSearchParams(new URL(page.url()).hash.slice(1)).get("session"),
    async sendMessage(text, keys = "Enter") {
      await composer.fill(text);
      await composer.press(keys);
      await expect.poll(() => composer.inputValue()).toBe("");
    },
    /** Clicks the button `name` in the queue row that contains `text`. */
    clickRowButton: (text, name) =>
      getButton(name, queue.locator(".waiting").filter({ hasText: text })).click(),
    /** Returns each queue row's text, state and reason. */
    getQueueRows: () => getTexts(".waiting:not(.editing) .waiting-body"),
    getTranscript: () => getTexts(".transcript :is(.user-message, .output > *, .turn-end)"),
    getHint: () => page.locator("#enter-hint").innerText(),
    getAlerts: () => getTexts("[role=alert]"),
    getTexts,
  };
}

/** Starts `midturn serve` with a scripted model, and opens a signed-in tab. */
export async function openConsole({ agent, config, profile: profileOptions } = {}) {
  const provider = await startScriptedProvider();
  const route = provider.route(() => true);
  const host = await startMidturnHost({ config: { ...createLoopConfig(provider, agent), ...config } });
  const profile = await createProfile(profileOptions);
  const tab = await openTab(profile, await readSignInLink(host));
  const nextRequest = () => route.nextRequest({ timeoutMs: TIMEOUT_MS });

  /** Starts a turn whose model has called the tool. */
  async function startTurn(text = "Tidy up") {
    await tab.sendMessage(text);
    const request = await nextRequest();
    request.text("Looking.");
    const call = request.toolCall();
    request.finish();
    return call;
  }

  /** Starts a turn, and returns its tool execution, which is blocked until it is released. */
  async function holdInTool(text) {
    const run = await (await startTurn(text)).started({ timeoutMs: TIMEOUT_MS });
    await tab.page.locator(".tool.running").waitFor();
    return run;
  }

  /** Answers the next model request, and returns the user texts in that request. */
  async function answerRequest(text = "Done.") {
    const request = await nextRequest();
    request.reply(text);
    return request.items.filter(({ type }) => type === "user_text").map((item) => item.text);
  }

  const client = createClient({ url: host.url, token });
  return { ...tab, host, profile, route, client, nextRequest, startTurn, holdInTool, answerRequest };
}

/** Starts a host with `createHost`, the console's handler and one harness. */
export async function startEmbeddedHost(harness, consoleOptions) {
  const { handler: fallback, createSignInLink } = createConsole({ token, ...consoleOptions });
  const options = { store: createMemoryStore(), authenticate: bearerToken(token), drainDeadlineMs: 0 };
  const server = await listen(await createHost({ ...options, agents: { plain: { harness } }, fallback }), {
    port: 0,
  });
  onTestFinished(() => server.close());
  return {
    url: server.url,
    link: createSignInLink(server.url),
    client: createClient({ url: server.url, token }),
  };
}

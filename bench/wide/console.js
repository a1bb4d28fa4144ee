import assert from "node:assert/strict";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { createClient } from "@midturn/sdk-client";
import { bearerToken, createHost, listen, openSqliteStore } from "@midturn/sdk-server";
import { createConsole } from "../../packages/cli/dist/console/console.js";
import { launchChromium } from "../../test/browser/testing/chromium.js";
import {
  createLongSession,
  createMarkdownHarness,
  scrollToStart,
} from "../../test/browser/testing/long-session.js";
import { createTempDirectory, token } from "../fixtures/host.js";
import { createRange, mapConcurrently } from "../fixtures/measure.js";
import { formatNumber, formatTable } from "../shared/report.js";

const wordCount = 100;
const paragraph = "A **bold** claim, with `code` and more words to fill the line.\n\n";
const typedText = "the quick brown fox jumps over the lazy dog";

/** Returns a function that measures the main thread's CPU time for `operation`, divided by `count`. */
async function createCpuMeter(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  const getBusyMs = async () =>
    1000 *
    (await devtools.send("Performance.getMetrics")).metrics.find(({ name }) => name === "TaskDuration").value;
  return async (count, operation) => {
    const before = await getBusyMs();
    await operation();
    await page.evaluate(() => new Promise((resolve) => requestAnimationFrame(() => setTimeout(resolve))));
    return formatNumber(((await getBusyMs()) - before) / count);
  };
}

async function measureScenarios(page, client, url, write) {
  const measureCpu = await createCpuMeter(page);
  const composer = page.locator("#message-box");
  let streamCount = 0;
  let session;

  async function streamDeltas() {
    for (const wordIndex of createRange(wordCount - 1)) {
      await write(wordIndex % 40 === 39 ? "**end**.\n\n" : "word ");
      await setTimeout(20);
    }
    await write(`last${++streamCount} `);
    await page.getByText(`last${streamCount}`).first().waitFor();
  }

  async function measureRow(label, navigate) {
    const costs = [await measureCpu(1, navigate), await measureCpu(wordCount, streamDeltas)];
    costs.push(
      await measureCpu(typedText.length, () => composer.pressSequentially(typedText, { delay: 20 })),
    );
    assert.equal(await composer.inputValue(), typedText);
    costs.push(
      await measureCpu(1, async () => {
        const getWaitingCount = async () => (await session.get({ pageSize: 1 })).session.waitingCount;
        const before = await getWaitingCount();
        await composer.press("Enter");
        while ((await getWaitingCount()) === before) await setTimeout(20);
      }),
    );
    return [label, ...costs];
  }

  /** Creates a session with a running turn. Returns a function that navigates to it. */
  async function prepareSession(id, { depth = 0, answer = "" } = {}) {
    session = await client.createSession({ id });
    await session.send("stream").acknowledged();
    await mapConcurrently(depth, 1, (index) => session.send(`Waiting ${index}`).acknowledged());
    await write(`${answer}This is ${id}. `);
    return async () => {
      await page.goto(`${url}/#session=${id}`);
      await page.locator(".transcript").getByText(`This is ${id}.`).waitFor();
    };
  }

  await measureRow("Warming up", await prepareSession("first"));
  return [
    await measureRow("One entry", await prepareSession("short")),
    await measureRow("5,001 entries, at the end", await prepareSession("long")),
    await measureRow("5,001 entries, scrolled through and all rendered", () => scrollToStart(page)),
    await measureRow("900 waiting messages", await prepareSession("deep", { depth: 900 })),
    await measureRow(
      "An answer of 500 kB so far",
      await prepareSession("wordy", { answer: paragraph.repeat(8000) }),
    ),
  ];
}

/** Measures the built console in headless Chromium. */
export async function measureConsole() {
  let write;
  const harness = createMarkdownHarness((writer) => new Promise(() => (write = writer)));
  const { handler: fallback, createSignInLink } = createConsole({ token });
  const store = openSqliteStore(join(createTempDirectory(), "midturn.db"));
  const options = { store, authenticate: bearerToken(token), drainDeadlineMs: 0, fallback };
  const server = await listen(await createHost({ ...options, agents: { chatty: { harness } } }), { port: 0 });
  const client = createClient({ url: server.url, token });
  const browser = await launchChromium();
  try {
    await createLongSession(client);
    const page = await browser.newPage({ viewport: { width: 1400, height: 900 }, reducedMotion: "reduce" });
    await page.goto(createSignInLink(server.url));
    await page.locator("#message-box").waitFor();
    const rows = await measureScenarios(page, client, server.url, (text) => write(text));
    return formatTable([
      ["Console, main thread's CPU ms", "Initial render", "A streamed word", "A key press", "A send"],
      ...rows,
    ]);
  } finally {
    await browser.close();
    await server.close();
  }
}

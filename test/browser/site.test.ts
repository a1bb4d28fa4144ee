import { execFile } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { promisify } from "node:util";
import express from "express";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { manualPages, root } from "../../site/repository.js";
import { launchChromium } from "./testing/chromium.js";

let browser;
let server;
let baseURL;

beforeAll(async () => {
  await promisify(execFile)(process.execPath, [join(root, "site/build.js")], { env: {} });
  server = express()
    .use(express.static(join(root, "site/dist")))
    .listen(0, "127.0.0.1");
  await once(server, "listening");
  baseURL = `http://127.0.0.1:${server.address().port}`;
  browser = await launchChromium();
}, 600_000);

afterAll(async () => {
  await browser?.close();
  server?.close();
});

/** Opens a page. The test fails on a page error, a failed request or a cross-origin request. */
async function openPage(path, width = 1400) {
  const page = await browser.newPage({ baseURL, viewport: { width, height: 800 } });
  const errors = [];
  page.on("pageerror", (error) => errors.push(error.message));
  page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
  page.on("request", (request) => !request.url().startsWith(baseURL) && errors.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(errors).toEqual([]);
  });
  await page.goto(path);
  return page;
}

const waitForHeading = (page, name) => page.getByRole("heading", { level: 1, name }).waitFor();

test("the sidebar and llms.txt have every page of the manual", async () => {
  const page = await openPage("/");
  const sidebarPaths = await page
    .locator(".VPSidebar a.link")
    .evaluateAll((links) => links.map((link) => link.pathname));
  const expectedPaths = manualPages.map(
    (path) => `/${path.replace(/README\.md$/, "index.md").replace(/\.md$/, ".html")}`,
  );
  expect(sidebarPaths).toEqual(expect.arrayContaining(expectedPaths));

  const llmsText = await (await page.request.get("/llms.txt")).text();
  const listedPaths = [...llmsText.matchAll(/\]\((.*)\)/g)].map(([, path]) => path);
  expect(listedPaths).toEqual(expect.arrayContaining(manualPages));
  for (const path of listedPaths)
    expect([path, (await page.request.get(path)).status()]).toEqual([path, 200]);
});

test("links a requirement to its cases, and a case to its source", async () => {
  const page = await openPage("/docs/spec/stopping.html");
  await page.locator("li:has(#STOP-2)").getByRole("link", { name: "Cases" }).click();
  await waitForHeading(page, "Requirements");
  await page.locator("h4:has(#STOP-2) + p + p").getByRole("link", { name: "stop/aborts-the-stream" }).click();
  await waitForHeading(page, "Cases");
  await page.getByRole("link", { name: "stop/aborts-the-stream", exact: true }).click();
  await waitForHeading(page, "cases/stopping.ts");
  expect(await page.locator("main pre").innerText()).toContain('"stop/aborts-the-stream"');
});

test.each([
  ["createClient", "/docs/reference/sdk/sdk-client.html#createclient"],
  ["WithdrawMessage", "/docs/reference/wire.html#withdrawmessage"],
  ["double texting", "/docs/terms.html#protocols"],
])("search finds %s", async (query, path) => {
  const page = await openPage("/");
  await page.getByRole("button", { name: "Search" }).click();
  await page.getByRole("searchbox").fill(query);
  await page.locator(`.VPLocalSearchBox a[href="${path}"]`).click();
  await page.waitForURL(path);
});

test("renders diagrams", async () => {
  const page = await openPage("/docs/spec/races.html");
  const heights = await page
    .locator(".diagram img")
    .evaluateAll((images) => Promise.all(images.map((image) => image.decode().then(() => image.height))));
  expect(heights.length).toBeGreaterThan(5);
  expect(Math.min(...heights)).toBeGreaterThan(100);
});

test("opens the menu at phone width, where no page overflows horizontally", async () => {
  const page = await openPage("/", 360);
  await page.getByRole("button", { name: "Menu" }).click();
  await page.locator(".VPSidebar").getByRole("link", { name: "Running a host" }).click();
  await waitForHeading(page, "Running a host");

  const overflowingPaths = [];
  for (const path of await page
    .locator(".VPSidebar a.link")
    .evaluateAll((links) => links.map((link) => link.pathname))) {
    await page.goto(path);
    if (await page.evaluate(() => document.documentElement.scrollWidth > innerWidth))
      overflowingPaths.push(path);
  }
  expect(overflowingPaths).toEqual([]);
});

import axe from "axe-core";
import { expect, it, onTestFinished } from "vitest";
import {
  generateGuide,
  metacharacterAgent,
  metacharacterId,
  metacharacterText,
  parseMarkdown,
  startHost,
} from "../guide/testing/guide.js";
import { launchChromium } from "./testing/chromium.js";

it("escapes host-provided strings, matches the Markdown snippets and fits a mobile viewport", async () => {
  const { url } = await startHost({ [metacharacterId]: metacharacterAgent }, { version: metacharacterText });
  const browser = await launchChromium();
  onTestFinished(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 360, height: 740 } });
  await page.setContent(await generateGuide(url, ["--format", "html"]));

  expect(await page.title()).toBe(`Guide to the Midturn host at ${url}`);
  expect(await page.locator("script, img, link, a:not([href^='#'])").count()).toBe(0);
  expect(await page.locator("blockquote").textContent()).toContain(
    '</pre><script>document.title = "ran"</script>',
  );
  const fences = parseMarkdown(await generateGuide(url)).filter(({ type }) => type === "fence");
  expect(await page.locator("pre").allTextContents()).toEqual(fences.map(({ content }) => content.trimEnd()));
  expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(360);
  expect(
    await page.evaluate(`${axe.source}; axe.run().then(({ violations }) => violations.map(({ id }) => id))`),
  ).toEqual([]);
});

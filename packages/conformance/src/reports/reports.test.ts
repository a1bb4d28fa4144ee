import { stripVTControlCharacters } from "node:util";
import { afterAll, beforeAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { launchChromium } from "../../../../test/browser/testing/chromium.js";
import { getRequirement } from "../requirements/index.js";
import {
  createProgress,
  renderBadge,
  renderFailure,
  renderHtml,
  renderJson,
  renderJunit,
  renderText,
} from "./index.js";
import {
  createCaseResult,
  createFailedCase,
  createMixedResult,
  createRunResult,
  escapedInjectionText,
  injectionText,
} from "./testing/sample.js";

const expectedCounts =
  "1 failed, 1 failed (known), 1 failed (advisory), 1 not run, 1 passed, 1 not applicable";

describe.each([renderText, renderJson, renderJunit, renderHtml, renderBadge])("%o", (render) => {
  test("includes the versions", () => {
    expect(render(createRunResult())).toMatch(/0\.1\.0.*midturn\.v1.*20\.19\.0/s);
  });

  test("escapes every control character", () => {
    expect(render({ ...createMixedResult(injectionText), error: injectionText })).not.toMatch(
      /(?!\n)[\p{Cc}\p{Cs}\u202e\uffff]/u,
    );
  });
});

describe.each([renderText, renderHtml, renderBadge])("the run status in %o", (render) => {
  test.each([
    [{}, "Certified: core, steering"],
    [{ certified: false, cases: [] }, "Not certified"],
    [{ certified: false, narrowed: true }, "Passed 1 selected case (not a certificate)"],
    [{ certified: false, error: "It exited." }, "Could not run"],
    [{ certified: false, kind: "live" }, "Live check, not a certificate"],
  ])("for %j is %s", (overrides, expectedText) => {
    expect(render(createRunResult(overrides))).toContain(expectedText);
  });
});

test("the JSON report parses back to the result", () => {
  expect(JSON.parse(renderJson(createMixedResult(injectionText)))).toEqual(createMixedResult(injectionText));
});

describe("text", () => {
  test("includes a failure's requirement, expected and actual values, timeline and rerun command", () => {
    const renderedText = renderFailure(createFailedCase("steer/during-tool")).replace(/\s+/g, " ");
    expect(renderedText).toBe(
      `FAILED steer/during-tool STEER-5 ${getRequirement("STEER-5").text} (docs/spec/steering.md) ` +
        "Expected The steer follows the tool results. Actual It was inside the tool's result. " +
        "Timeline 0 ms call SendMessage m1 4 ms event #2 turn_started 19 ms tool work, held " +
        "31 ms model It was inside the tool's result. | It was inside the tool's result. " +
        "Rerun midturn certify --select steer/during-tool --harness loop",
    );
  });

  test("groups cases by outcome, and indents the subject's text so that it cannot forge a report line", () => {
    const text = renderText({ ...createMixedResult("x\nCertified: full"), error: "x\nCertified: full" });
    expect(text).toContain(expectedCounts);
    expect(text).toMatch(/^NOT RUN\n.*\n {4}c\/not-run\n\nNOT APPLICABLE\n.*\n {4}b\/undeclared$/m);
    expect(text).not.toMatch(/^Certified/m);
  });

  test("starts with the failures grouped by cause, each group labeled with its requirement id", () => {
    const createFailure = (id, requirement, expected) => {
      const result = createFailedCase(id);
      return { ...result, failure: { ...result.failure, requirements: [requirement], expected } };
    };
    const cases = [
      createFailure("a/first", "EVENT-8", `the model's text in the deltas: "a"`),
      createFailure("b/second", "DELIVER-2", "ref_A_0123abcd only once"),
      createFailure("c/third", "DELIVER-2", "ref_B_4567cdef only once"),
    ];
    const text = renderText(createRunResult({ certified: false, cases }));
    expect(text.split("\n").slice(0, 5)).toEqual([
      "FAILED, BY CAUSE",
      "  1. DELIVER-2 (2 cases): expected the message only once",
      "    b/second, c/third",
      "  2. EVENT-8 (1 case): expected the model's text in the deltas",
      "    a/first",
    ]);
    expect(text).toMatch(/Same cause +c\/third: .*Violated +DELIVER-2, EVENT-8/s);
  });

  test("color adds ANSI escape sequences and changes nothing else", () => {
    const colored = renderText(createMixedResult("x"), { color: true });
    expect(colored).toContain("\x1b[1;31mNot certified");
    expect(stripVTControlCharacters(colored)).toBe(renderText(createMixedResult("x")));
  });
});

describe("progress", () => {
  function captureWrites(stream) {
    const writes = [];
    const progress = createProgress(
      { ...stream, write: (text) => writes.push(text.replace("\r\x1b[K", "|")) },
      2,
    );
    progress.update(createCaseResult("a/rather-long-name-that-would-wrap", "failed"));
    progress.close();
    return writes;
  }

  test("redraws one line that fits the terminal, and then clears it", () => {
    expect(captureWrites({ isTTY: true, columns: 45 })).toEqual([
      "|░░░░░░░░░░░░░░░░░░░░ 0/2  starting",
      "|██████████░░░░░░░░░░ 1/2  1 failed  a/rather",
      "|",
    ]);
  });

  test("prints failures and a periodic status to a stream that is not a TTY", () => {
    vi.useFakeTimers();
    onTestFinished(() => vi.useRealTimers());
    const writes = [];
    const progress = createProgress({ write: (text) => writes.push(text) }, 3);
    progress.update(createCaseResult("a/excluded", "not_run", { unselected: true }));
    progress.update(createFailedCase("b/failed"));
    vi.advanceTimersByTime(10_000);
    progress.close();
    vi.advanceTimersByTime(10_000);
    expect(writes).toEqual(["[0 ms] b/failed failed: STEER-5\n", "[10.0 s] 1/2  1 failed\n"]);
  });
});

describe("in Chromium", () => {
  let browser;
  let page;
  beforeAll(async () => {
    browser = await launchChromium();
    page = await browser.newPage();
  }, 120_000);
  afterAll(() => browser?.close());

  /** Parses an XML document and returns all its elements. */
  const parseXmlElements = (xml) =>
    page.evaluate(
      (source) =>
        [...new DOMParser().parseFromString(source, "text/xml").querySelectorAll("*")].map((element) => ({
          ...Object.fromEntries([...element.attributes].map(({ name, value }) => [name, value])),
          tag: element.tagName,
          child: element.firstElementChild?.tagName,
          text: element.textContent,
        })),
      xml,
    );
  const getJunitOutcomes = async (result) =>
    Object.fromEntries(
      (await parseXmlElements(renderJunit(result)))
        .filter(({ tag }) => tag === "testcase")
        .map(({ name, child }) => [name, child ?? "passed"]),
    );

  test("the HTML report lists failures first and expanded, and escapes the subject's text", async () => {
    await page.setContent(renderHtml(createMixedResult(injectionText)));
    expect(await page.locator(".case b").allTextContents()).toEqual([
      "f/failed",
      "e/known",
      "d/advice",
      "c/not-run",
      "a/passed",
      "b/undeclared",
    ]);
    expect(await page.locator("script, [src], [href]:not([href^='#'])").count()).toBe(0);
    const firstCase = page.locator(".case").first();
    expect(await firstCase.locator("pre.bad").innerText()).toBe(escapedInjectionText);
    expect(await firstCase.locator("th").allTextContents()).toEqual(["ms", "call", "event", "model", "tool"]);
    expect(await firstCase.locator("td:nth-child(5) > div").allInnerTexts()).toEqual(["work, held"]);
  });

  test("the JUnit report and the badge are well-formed XML and contain the subject's escaped text", async () => {
    const junit = await parseXmlElements(renderJunit(createMixedResult(injectionText)));
    expect(junit[0]).toMatchObject({
      tag: "testsuites",
      tests: "8",
      failures: "2",
      errors: "0",
      skipped: "5",
    });
    expect(junit.find(({ tag }) => tag === "failure").message).toBe(`failed: ${escapedInjectionText}`);
    const badge = await parseXmlElements(renderBadge(createMixedResult(injectionText)));
    expect(badge.find(({ tag }) => tag === "title").text).toContain(escapedInjectionText);
    expect([...junit, ...badge].map(({ tag }) => tag)).not.toContain("parsererror");
  });

  test.each([
    [{}, "passed"],
    [{ certified: false, cases: [] }, "failure"],
    [{ certified: false, error: "It exited." }, "error"],
    [{ certified: false, kind: "live" }, "skipped"],
    [{ certified: false, narrowed: true }, "skipped"],
  ])("the JUnit certificate test for %j has the outcome %s", async (change, element) => {
    expect((await getJunitOutcomes(createRunResult(change))).certificate).toBe(element);
  });
});

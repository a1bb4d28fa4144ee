import { textOf } from "@midturn/sdk-client";
import { expect, test } from "vitest";
import { createProfile, openConsole, openTab, startEmbeddedHost } from "./testing/console.js";

test("renders Markdown, and never turns text into HTML, a script link or an image", async () => {
  const { page, host, sendMessage, getTexts, getTranscript, holdInTool, answerRequest } = await openConsole();
  const injectedRequestUrls = [];
  page.on(
    "request",
    (request) => request.url().includes("planted") && injectedRequestUrls.push(request.url()),
  );
  const markup = `<img src="${host.url}/planted.png" onerror="document.title='planted'"><u>under</u>`;
  const run = await holdInTool(`**not bold** ${markup}`);
  await sendMessage(markup, "Alt+Enter");
  run.release(markup);
  await answerRequest(
    [
      "**Bold** &amp; `code`",
      "| a | b |\n| - | - |\n| 1 | 2 |",
      `[safe](${host.url}/page) [script](javascript:alert(1)) [mixed](JaVa&#83;cript:alert(1)) [data](data:text/html,x)`,
      `![picture](${host.url}/planted.png)`,
      markup,
      "<script>document.title = 'planted'</script>",
    ].join("\n\n"),
  );
  await page.locator(".tool summary").click();
  await expect.poll(() => getTexts(".tool pre")).toContain(markup);
  await expect.poll(getTranscript).toContainEqual(expect.stringContaining("<script>document.title"));

  expect(await getTexts(".transcript :is(strong, td)")).toEqual(["Bold", "1", "2"]);
  expect((await getTranscript())[0]).toBe(`**not bold** ${markup} delivered`);
  expect(await getTexts(".markdown a")).toEqual(["safe", "[image: picture]"]);
  expect(await page.locator("#root :is(u, script, [onerror], img:not([src='icon.svg']))").count()).toBe(0);
  expect(injectedRequestUrls).toEqual([]);
});

test.each([
  ["deep nesting", `${"- ".repeat(9_000)}end`],
  ["many emphasis delimiters", `${"*".repeat(9_000)}x${"*".repeat(9_000)}end`],
  ["many unclosed brackets", `${"[a](".repeat(100_000)}end`],
])("text with %s is rendered completely, and the page stays responsive", async (_, text) => {
  const { link, client } = await startEmbeddedHost({
    run: ({ input, emit }) => emit({ type: "text", text: textOf(input[0]) }),
  });
  const { page, sendMessage, getSessionId } = await openTab(await createProfile(), link);
  await client.session(getSessionId()).send(text).answer();
  await sendMessage("Still there?");
  await page.locator(".markdown").getByText("Still there?").waitFor();
  for (const selector of [".user-message .verbatim", ".markdown"])
    expect((await page.locator(selector).first().textContent()) === text).toBe(true);
});

test.each([
  ['{"to": "one\\ntwo", "sum": 5}', ["to", "one two", "sum", "5"]],
  ['{"sum":9007199254740993}', ['{"sum":9007199254740993}']],
  ['{"to":"them","to":"us"}', ['{"to":"them","to":"us"}']],
])("an approval renders %s without loss from parsing", async (json, expected) => {
  const { link } = await startEmbeddedHost({
    capabilities: { features: ["approvals"] },
    async run({ input, emit, approve }) {
      await emit({ type: "toolCall", id: "call", name: "pay", arguments: textOf(input[0]) });
      await approve("call");
    },
  });
  const { sendMessage, getTexts } = await openTab(await createProfile(), link);
  await sendMessage(json);
  await expect.poll(() => getTexts(".approval :is(dt, pre)")).toEqual(expected);
});

import { textOf } from "@midturn/sdk-client";
import { expect, test } from "vitest";
import { createProfile, openConsole, openTab, startEmbeddedHost } from "./testing/console.js";

test("Enter steers, and the steer appears where the model received it", async () => {
  const {
    sendMessage,
    getHint,
    getQueueRows,
    getTranscript,
    holdInTool,
    nextRequest,
    getTexts,
    getButton,
    page,
  } = await openConsole();
  expect(await getHint()).toBe("Enter will send: starts a turn");
  const run = await holdInTool();
  expect(await getHint()).toBe("Enter will steer: joins the turn at its next step");

  await sendMessage("Skip the closed ones");
  await expect.poll(getQueueRows).toEqual(["Skip the closed ones steering: joins the turn at its next step"]);
  run.release("12 tickets");
  const request = await nextRequest();
  expect(request.items.slice(-2)).toMatchObject([
    { type: "tool_result", text: "12 tickets" },
    { type: "user_text", text: "Skip the closed ones" },
  ]);
  await expect
    .poll(getTranscript)
    .toContain("You steered Skip the closed ones sending: the agent has taken it");
  request.reply("Skipped.");

  await expect
    .poll(getTranscript)
    .toEqual([
      "Tidy up delivered",
      "Looking.",
      expect.stringMatching(/scripted_tool .* done$/),
      "You steered Skip the closed ones delivered mid-turn, at step 2",
      "Skipped.",
    ]);
  expect(await getQueueRows()).toEqual([]);
  await expect.poll(() => page.title()).toBe("Tidy up · Midturn");

  await expect.poll(() => getTexts(".path")).toContain("steeringprocessingdelivered at step 2");
  await getButton("Events").click();
  await page.locator(".event summary").filter({ hasText: "STEERING" }).click();
  expect(JSON.parse(await page.locator(".event pre").innerText()).queueStatus.message).toMatchObject({
    state: "MESSAGE_STATE_STEERING",
    content: [{ text: "Skip the closed ones" }],
  });
});

test("a queued message waits for a turn of its own", async () => {
  const { sendMessage, getQueueRows, holdInTool, answerRequest } = await openConsole();
  const run = await holdInTool();
  await sendMessage("Afterwards", "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(["Afterwards queued: waits for its turn"]);
  run.release("ok");
  expect(await answerRequest()).toEqual(["Tidy up"]);
  expect(await answerRequest()).toEqual(["Tidy up", "Afterwards"]);
});

test("an interrupt ends the turn and runs immediately", async () => {
  const { sendMessage, getTranscript, holdInTool, answerRequest } = await openConsole();
  await holdInTool();
  await sendMessage("Do this instead", "Control+Shift+Enter");
  expect(await answerRequest()).toEqual(["Tidy up", "Do this instead"]);
  await expect.poll(getTranscript).toContain("Turn interrupted: a new message ended the turn");
});

test("midStreamBehavior determines what Enter does in every tab, and Ctrl+Enter still steers", async () => {
  const { page, profile, getButton, sendMessage, getHint, getQueueRows, holdInTool } = await openConsole();
  await holdInTool();
  const otherTab = await openTab(profile, page.url());
  const getSelectedBehavior = () => page.locator(".choice:has(:checked) b").innerText();

  await getButton("Agent settings: main").click();
  expect(await getSelectedBehavior()).toBe("Steer");
  await page.getByRole("radio", { name: /^Queue/ }).click();
  await expect.poll(getSelectedBehavior).toBe("Queue");
  await page.keyboard.press("Escape");
  expect(await getHint()).toBe("Enter will queue: runs after this turn");
  await expect.poll(otherTab.getHint).toBe("Enter will queue: runs after this turn");

  await sendMessage("Later");
  await sendMessage("Now", "Control+Enter");
  await expect
    .poll(getQueueRows)
    .toEqual([expect.stringMatching(/^Now steering/), expect.stringMatching(/^Later queued/)]);

  await getButton("Agent settings: main").click();
  await getButton("Use the default").click();
  await expect.poll(getSelectedBehavior).toBe("Steer");
});

test("for an agent without steering, the hint explains it and a steer is queued", async () => {
  const { promise: runReleased, resolve: releaseRun } = Promise.withResolvers();
  const { link } = await startEmbeddedHost({
    async run({ input, emit }) {
      await emit({ type: "text", text: `Heard ${input.map(textOf)}` });
      await runReleased;
    },
  });
  const { sendMessage, getHint, getQueueRows, getTranscript } = await openTab(await createProfile(), link);
  await sendMessage("First");
  await expect.poll(getTranscript).toEqual(["First sending: the agent has taken it", "Heard First"]);
  expect(await getHint()).toBe("Enter will queue: this agent can't be steered");

  await sendMessage("Second", "Control+Enter");
  await expect.poll(getQueueRows).toEqual(["Second queued: this agent can't be steered"]);
  releaseRun();
  await expect
    .poll(getTranscript)
    .toEqual([
      "First delivered",
      "Heard First",
      "Second delivered in a later turn, because this agent can't be steered",
      "Heard Second",
    ]);
});

test("only the buttons answer an approval, and a denial includes its note", async () => {
  const { page, getButton, sendMessage, getQueueRows, getTexts, startTurn, nextRequest } = await openConsole({
    agent: { approval: "always" },
  });
  const firstCall = await startTurn();
  await expect.poll(() => getTexts(".sessions .badge")).toEqual(["needs approval"]);
  await sendMessage("yes");
  await expect.poll(getQueueRows).toEqual(["yes steering: joins the turn once the approval is answered"]);
  await page.getByLabel("Note for the agent").fill("Not on a Friday");
  await getButton("Deny").click();

  const request = await nextRequest();
  expect(request.items.at(-2).text).toContain("Not on a Friday");
  expect(firstCall.executions).toBe(0);
  const secondCall = request.toolCall();
  request.finish();
  await page.locator(".tool").filter({ hasText: "denied" }).waitFor();
  await getButton("Approve").click();
  (await secondCall.started()).release("It ran");
  await page.locator(".tool summary").filter({ hasText: /done$/ }).click();
  await page.getByText("It ran").waitFor();
});

test("Enter does not send during IME composition, and Shift+Enter inserts a newline", async () => {
  const { page, profile, composer, answerRequest } = await openConsole();
  const devtools = await profile.newCDPSession(page);
  await composer.pressSequentially("one");
  await composer.press("Shift+Enter");
  await devtools.send("Input.imeSetComposition", { text: "にほん", selectionStart: 3, selectionEnd: 3 });
  await devtools.send("Input.dispatchKeyEvent", {
    type: "rawKeyDown",
    key: "Enter",
    windowsVirtualKeyCode: 13,
  });
  await devtools.send("Input.insertText", { text: "日本" });
  // Safari dispatches the Enter keydown after the composition has ended, with keyCode 229.
  await composer.dispatchEvent("keydown", { key: "Enter", keyCode: 229 });
  await composer.pressSequentially("!");
  await composer.press("Enter");
  expect(await answerRequest()).toEqual(["one\n日本!"]);
});

test("files are picked or pasted, reach the model and can be downloaded", async () => {
  const { page, composer, getAlerts, nextRequest } = await openConsole({
    agent: { mediaTypes: ["image/png"] },
  });
  const buffer = await page.screenshot({ clip: { x: 0, y: 0, width: 8, height: 8 } });
  await page.locator("input[type=file]").setInputFiles([
    { name: "picked.png", mimeType: "image/png", buffer },
    { name: "tune.mp3", mimeType: "audio/mpeg", buffer },
  ]);
  await expect.poll(getAlerts).toEqual(["tune.mp3 was not attached: this agent can't read audio/mpeg."]);
  await composer.evaluate(
    (element, bytes) => {
      const clipboardData = new DataTransfer();
      clipboardData.items.add(new File([new Uint8Array(bytes)], "pasted.png", { type: "image/png" }));
      element.dispatchEvent(new ClipboardEvent("paste", { clipboardData, bubbles: true }));
    },
    [...buffer],
  );
  await composer.press("Enter");

  const request = await nextRequest();
  expect(request.items.filter(({ type }) => type === "user_file")).toHaveLength(2);
  request.reply("Nice.");
  await page.getByText("Nice.").first().waitFor();
  await expect.poll(() => page.getByAltText("pasted.png").evaluate((image) => image.naturalWidth)).toBe(8);
  const download = page.waitForEvent("download");
  await page.getByRole("button", { name: /picked\.png/ }).click();
  expect(Buffer.concat(await (await (await download).createReadStream()).toArray())).toEqual(buffer);
});

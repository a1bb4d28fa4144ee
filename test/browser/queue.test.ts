import { expect, test } from "vitest";
import { openConsole } from "./testing/console.js";

const toQueuedRows = (...texts) => texts.map((text) => `${text} queued: waits for its turn`);

test("messages are reordered, removed, held, released and sent now", async () => {
  const { sendMessage, clickRowButton, getQueueRows, holdInTool, answerRequest } = await openConsole();
  const run = await holdInTool();
  for (const text of ["Alpha", "Bravo", "Charlie", "Delta"]) await sendMessage(text, "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Bravo", "Charlie", "Delta"));

  await clickRowButton("Charlie", "Move up");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Charlie", "Bravo", "Delta"));
  await clickRowButton("Alpha", "Move down");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Charlie", "Alpha", "Bravo", "Delta"));
  await clickRowButton("Bravo", "Remove");
  await clickRowButton("Delta", "Send now");
  await clickRowButton("Alpha", "Hold");
  await expect
    .poll(getQueueRows)
    .toEqual([
      "Delta steering: joins the turn at its next step",
      "Charlie queued: waits for its turn",
      "Alpha held: waits until it is released",
    ]);

  run.release("ok");
  expect(await answerRequest()).toEqual(["Tidy up", "Delta"]);
  expect(await answerRequest()).toEqual(["Tidy up", "Delta", "Charlie"]);
  await clickRowButton("Alpha", "Release");
  expect(await answerRequest()).toEqual(["Tidy up", "Delta", "Charlie", "Alpha"]);
});

test("Escape stops the turn only if the composer is empty, and Release all runs the held queue in order", async () => {
  const { composer, getButton, sendMessage, getQueueRows, getTranscript, holdInTool, answerRequest } =
    await openConsole();
  await holdInTool();
  await composer.fill("Alpha");
  await composer.press("Escape");
  await composer.press("Alt+Enter");
  await sendMessage("Bravo", "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Bravo"));

  await composer.press("Escape");
  await expect.poll(getTranscript).toContain("Turn stopped");
  expect(await getQueueRows()).toEqual([
    "Alpha held: the turn was stopped",
    "Bravo held: the turn was stopped",
  ]);
  await getButton("Release all").click();
  expect(await answerRequest()).toEqual(["Tidy up", "Alpha"]);
  expect(await answerRequest()).toEqual(["Tidy up", "Alpha", "Bravo"]);
});

test("the whole queue is held and cleared, and a graceful stop lets the tool finish", async () => {
  const { getButton, sendMessage, getHint, getQueueRows, getTranscript, holdInTool } = await openConsole();
  const run = await holdInTool();
  await sendMessage("Alpha");
  await sendMessage("Bravo", "Alt+Enter");
  await expect.poll(getQueueRows).toContain("Bravo queued: waits for its turn");
  await getButton("Hold all").click();
  await expect.poll(getQueueRows).toEqual(Array(2).fill(expect.stringContaining("held")));
  await getButton("Clear").click();
  await getButton("Remove them all").press("Enter");
  await expect.poll(getQueueRows).toEqual([]);

  await getButton("Stop after this step").click();
  await expect.poll(getHint).toBe("Enter will queue: runs once the turn has stopped");
  run.release("ok");
  await expect.poll(getTranscript).toContain("Turn stopped");
  expect(await getTranscript()).toContainEqual(expect.stringMatching(/scripted_tool .* done$/));
});

test("a message that the provider refused shows the reason, and can be retried", async () => {
  const { sendMessage, clickRowButton, getQueueRows, nextRequest, answerRequest } = await openConsole();
  await sendMessage("Alpha");
  (await nextRequest()).fail(400, { message: "No thanks" });
  await expect
    .poll(getQueueRows)
    .toEqual([expect.stringMatching(/^Alpha failed: the model's provider refused it/)]);
  await clickRowButton("Alpha", "Retry");
  expect(await answerRequest()).toEqual(["Alpha"]);
});

test("an edit holds its message across the turn's end and a reload, and only the saved text is sent", async () => {
  const { page, sendMessage, clickRowButton, editInput, getHint, getTexts, holdInTool, answerRequest } =
    await openConsole();
  const run = await holdInTool();
  await sendMessage("Old text", "Alt+Enter");
  await clickRowButton("Old text", "Edit");
  await expect.poll(() => getTexts(".editing .status")).toEqual(["editing: held until you save or cancel"]);
  await editInput.fill("New te");

  run.release("ok");
  await answerRequest();
  await expect.poll(getHint).toBe("Enter will send: starts a turn");
  await page.reload();
  await expect.poll(() => getTexts(".editing .status")).toEqual(["editing: held until you save or cancel"]);
  expect(await editInput.inputValue()).toBe("New te");
  await editInput.fill("New text");
  await editInput.press("Enter");
  expect(await answerRequest()).toEqual(["Tidy up", "New text"]);
});

test("an edited steer still steers, and a cancelled edit changes nothing", async () => {
  const { sendMessage, clickRowButton, editInput, getQueueRows, holdInTool, answerRequest } =
    await openConsole();
  const run = await holdInTool();
  await sendMessage("Go left");
  await sendMessage("Later", "Alt+Enter");
  await clickRowButton("Go left", "Edit");
  await editInput.fill("Go right");
  await editInput.press("Enter");
  const expected = ["Go right steering: joins the turn at its next step", ...toQueuedRows("Later")];
  await expect.poll(getQueueRows).toEqual(expected);

  await clickRowButton("Later", "Edit");
  await editInput.fill("Never");
  await editInput.press("Escape");
  await expect.poll(getQueueRows).toEqual(expected);
  run.release("ok");
  expect(await answerRequest()).toEqual(["Tidy up", "Go right"]);
  expect(await answerRequest()).toEqual(["Tidy up", "Go right", "Later"]);
});

test("neither Save nor Release all runs a message that was being edited during a stop", async () => {
  const {
    getButton,
    sendMessage,
    clickRowButton,
    editInput,
    getQueueRows,
    getTranscript,
    getTexts,
    holdInTool,
    answerRequest,
  } = await openConsole();
  await holdInTool();
  await sendMessage("Alpha", "Alt+Enter");
  await sendMessage("Bravo", "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Bravo"));
  await clickRowButton("Alpha", "Edit");
  await expect.poll(() => getTexts(".editing .status")).toEqual(["editing: held until you save or cancel"]);
  await getButton("Stop").click();
  await expect.poll(getTranscript).toContain("Turn stopped");

  await getButton("Release all").click();
  expect(await answerRequest()).toEqual(["Tidy up", "Bravo"]);
  await editInput.fill("Alpha two");
  await getButton("Save").click();
  await expect.poll(getQueueRows).toEqual(["Alpha two held: waits until it is released"]);
  await sendMessage("Charlie", "Alt+Enter");
  expect(await answerRequest()).toEqual(["Tidy up", "Bravo", "Charlie"]);
});

test("an edit detects a concurrent edit, and its text survives the message's withdrawal", async () => {
  const {
    client,
    getSessionId,
    composer,
    getButton,
    clickRowButton,
    editInput,
    getAlerts,
    getTexts,
    holdInTool,
  } = await openConsole();
  await holdInTool();
  const message = client.session(getSessionId()).send("Alpha", { mode: "queue" });
  await clickRowButton("Alpha", "Edit");
  await expect.poll(() => getTexts(".editing .status")).toEqual(["editing: held until you save or cancel"]);
  await editInput.fill("Mine");
  await message.get();
  await message.edit("Theirs");

  await getButton("Save").click();
  await expect.poll(getAlerts).toEqual([expect.stringContaining("Someone else has edited this message")]);
  expect((await message.get()).content[0].part.value).toBe("Theirs");

  await message.withdraw();
  await getButton("Move to the message box").click();
  expect(await composer.inputValue()).toBe("Mine");
});

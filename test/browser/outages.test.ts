import { cpSync, renameSync, rmSync } from "node:fs";
import { expect, test } from "vitest";
import { openConsole, openTab } from "./testing/console.js";

const SEND_URL_PATTERN = "**/SendMessage";

test("a reload mid-turn keeps the output so far, the queue, the draft and its file", async () => {
  const { page, composer, sendMessage, getQueueRows, getTranscript, getTexts, nextRequest } =
    await openConsole({
      agent: { mediaTypes: ["image/png"] },
    });
  await sendMessage("Write");
  const request = await nextRequest();
  request.text("The first half");
  await expect.poll(getTranscript).toEqual(["Write delivered", "The first half"]);
  await sendMessage("Afterwards", "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(["Afterwards queued: waits for its turn"]);
  const buffer = Buffer.from("these bytes");
  await page.locator("input[type=file]").setInputFiles({ name: "plot.png", mimeType: "image/png", buffer });
  await composer.fill("Half a thought");
  await expect.poll(() => page.evaluate(countStoredFiles)).toBe(1);

  await page.reload();
  await expect.poll(getTranscript).toEqual(["Write delivered", "The first half"]);
  expect(await getQueueRows()).toEqual(["Afterwards queued: waits for its turn"]);
  expect(await composer.inputValue()).toBe("Half a thought");
  expect(await getTexts(".composer .chip")).toEqual(["plot.png 11 B"]);

  await composer.press("Enter");
  await expect.poll(getQueueRows).toContainEqual(expect.stringContaining("steering"));
  request.reply(", and the second.");
  expect(JSON.stringify((await nextRequest()).raw.body)).toContain(buffer.toString("base64"));
  await expect.poll(getTranscript).toContain("The first half, and the second.");
  await expect.poll(() => page.evaluate(countStoredFiles)).toBe(0);
});

function countStoredFiles() {
  return new Promise((resolve) => {
    indexedDB.open("midturn").onsuccess = ({ target }) => {
      target.result.transaction("files").objectStore("files").count().onsuccess = (event) =>
        resolve(event.target.result);
    };
  });
}

test("after SIGKILL and a restart, the page resynchronizes and sends messages typed during the outage", async () => {
  const { host, sendMessage, getAlerts, getQueueRows, getTranscript, getTexts, nextRequest, answerRequest } =
    await openConsole();
  await sendMessage("Write");
  (await nextRequest()).text("Words that the crash discards");
  await expect.poll(getTranscript).toContain("Words that the crash discards");
  await sendMessage("Before", "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(["Before queued: waits for its turn"]);

  await host.kill();
  await expect.poll(getAlerts).toEqual([expect.stringContaining("The host can't be reached")]);
  await sendMessage("During", "Alt+Enter");
  await expect.poll(getQueueRows).toContain("During sending: no answer yet, trying again");
  await host.start();

  expect(await answerRequest("One")).toEqual(["Write"]);
  expect(await answerRequest("Two")).toEqual(["Write", "Before"]);
  expect(await answerRequest("Three")).toEqual(["Write", "Before", "During"]);
  await expect
    .poll(getTranscript)
    .toEqual(["Write delivered", "One", "Before delivered", "Two", "During delivered", "Three"]);
  expect(await getAlerts()).toEqual([]);
  await expect.poll(() => getTexts(".turn")).toContainEqual(expect.stringContaining("abandoned"));
});

test("unsent messages survive a reload, and are delivered once and in order even if the host stored one", async () => {
  const { page, sendMessage, getQueueRows, getTranscript, nextRequest, answerRequest } = await openConsole();
  // The first send reaches the host, but its response is lost. The others are never transmitted.
  await page.route(/\/(StreamSessions|GetSession)$/, (route) => route.abort());
  await page.route(SEND_URL_PATTERN, (route) =>
    route
      .fetch()
      .finally(() => route.abort())
      .catch(() => {}),
  );
  await page.reload();
  for (const text of ["Alpha", "Bravo", "Charlie"]) await sendMessage(text, "Alt+Enter");
  const firstRequest = await nextRequest();
  await expect
    .poll(getQueueRows)
    .toEqual(["Alpha sending: no answer yet, trying again", "Bravo sending", "Charlie sending"]);

  const { href } = new URL(page.url());
  await page.goto("about:blank");
  await page.unrouteAll({ behavior: "ignoreErrors" });
  await page.goto(href);
  await expect
    .poll(getQueueRows)
    .toEqual(["Bravo queued: waits for its turn", "Charlie queued: waits for its turn"]);
  firstRequest.reply("Done.");
  await answerRequest();
  expect(await answerRequest()).toEqual(["Alpha", "Bravo", "Charlie"]);
  await expect.poll(getTranscript).toHaveLength(6);
  expect(await page.evaluate(() => Object.keys(localStorage))).toEqual(["midturn-console:token"]);
});

test("a send that exhausted its retries is resumed when the host is reachable again", async () => {
  const { page, host, sendMessage, getAlerts, getQueueRows, answerRequest } = await openConsole();
  await page.clock.install();
  await host.kill();
  await expect.poll(getAlerts).toHaveLength(1);
  await sendMessage("Patient");
  await expect.poll(getQueueRows).toEqual(["Patient sending: no answer yet, trying again"]);
  await page.clock.fastForward(60_000);
  await expect.poll(getQueueRows).toEqual([expect.stringMatching(/^Patient no answer/)]);
  await host.start();
  expect(await answerRequest()).toEqual(["Patient"]);
});

test("an unsent message that was removed stays removed after a reload", async () => {
  const { page, host, sendMessage, clickRowButton, getAlerts, answerRequest } = await openConsole();
  await host.kill();
  await expect.poll(getAlerts).toHaveLength(1);
  await sendMessage("Regretted");
  await clickRowButton("Regretted", "Remove");
  const { href } = new URL(page.url());
  await page.goto("about:blank");
  await host.start();
  await page.goto(href);
  await sendMessage("Meant");
  expect(await answerRequest()).toEqual(["Meant"]);
});

test("a refused message survives a reload, is not retried automatically, and can be restored to the composer", async () => {
  const { page, composer, sendMessage, clickRowButton, getQueueRows, answerRequest } = await openConsole({
    config: { limits: { maxTextBytes: 10 } },
  });
  await sendMessage("Far too many words");
  const expectedRows = [expect.stringMatching(/^Far too many words not sent: .*10/)];
  await expect.poll(getQueueRows).toEqual(expectedRows);

  let sendCount = 0;
  page.on("request", (request) => request.url().endsWith("/SendMessage") && sendCount++);
  await page.reload();
  await sendMessage("Short");
  expect(await answerRequest()).toEqual(["Short"]);
  expect(sendCount).toBe(1);
  await expect.poll(getQueueRows).toEqual(expectedRows);

  await composer.fill("and more");
  await clickRowButton("Far too", "Move to the message box");
  expect(await composer.inputValue()).toBe("Far too many words\n\nand more");
  expect(await getQueueRows()).toEqual([]);
});

test("when localStorage is full, the composer warns and still sends", async () => {
  const { page, composer, getAlerts, answerRequest } = await openConsole();
  await page.evaluate(() => {
    for (let size = 2 ** 23; size >= 1; size /= 2) {
      try {
        localStorage.setItem(`${size}`, "x".repeat(size));
      } catch {}
    }
  });
  await composer.fill("Still here");
  await expect.poll(getAlerts).toEqual([expect.stringContaining("storage is full")]);
  await composer.press("Enter");
  expect(await answerRequest()).toEqual(["Still here"]);
  await expect.poll(getAlerts).toEqual([]);
});

test("two tabs show the same queue, draft and transcript", async () => {
  const firstTab = await openConsole();
  const run = await firstTab.holdInTool();
  const secondTab = await openTab(firstTab.profile, firstTab.host.url);

  await firstTab.composer.fill("Begun in one");
  await expect.poll(() => secondTab.composer.inputValue()).toBe("Begun in one");
  await secondTab.composer.press("Alt+Enter");
  await expect.poll(() => firstTab.composer.inputValue()).toBe("");
  await firstTab.sendMessage("Steered in one");
  await secondTab.clickRowButton("Begun in one", "Hold");
  const expected = [
    expect.stringMatching(/^Steered in one steering/),
    expect.stringMatching(/^Begun in one held/),
  ];
  for (const tab of [firstTab, secondTab]) await expect.poll(tab.getQueueRows).toEqual(expected);

  run.release("ok");
  expect(await firstTab.answerRequest("Finished.")).toEqual(["Tidy up", "Steered in one"]);
  await expect.poll(firstTab.getTranscript).toContain("Finished.");
  await expect.poll(secondTab.getTranscript).toEqual(await firstTab.getTranscript());
});

test("after a restore from backup, the transcript and the inspector show only the restored history", async () => {
  const { host, getButton, sendMessage, getTranscript, getTexts, answerRequest } = await openConsole();
  const backupDirectory = `${host.dataDirectory}-backup`;
  await host.kill();
  cpSync(host.dataDirectory, backupDirectory, { recursive: true });
  const restartedHost = await host.start();
  await sendMessage("Lost");
  await answerRequest();
  await getButton("Events").click();
  await expect.poll(() => getTexts(".event")).toContainEqual(expect.stringContaining("turn_ended"));

  await restartedHost.kill();
  rmSync(host.dataDirectory, { recursive: true });
  renameSync(backupDirectory, host.dataDirectory);
  await host.start();
  await sendMessage("Current");
  await answerRequest();
  await expect.poll(getTranscript).toEqual(["Current delivered", "Done."]);
  await expect.poll(() => getTexts(".event")).toContainEqual(expect.stringContaining("DELIVERED Current"));
  expect((await getTexts(".event")).join()).not.toContain("Lost");
});

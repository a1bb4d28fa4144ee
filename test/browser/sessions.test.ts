import { expect, test } from "vitest";
import { openConsole, openTab } from "./testing/console.js";

test("seven sessions share one stream, and a stop succeeds", async () => {
  const { page, client, getButton, getTranscript, getTexts, nextRequest } = await openConsole();
  const streams = new Set();
  page.on("request", (request) => request.url().endsWith("/StreamSessions") && streams.add(request));
  for (const eventName of ["requestfinished", "requestfailed"])
    page.on(eventName, (request) => streams.delete(request));
  const openSession = (name) => page.getByRole("link", { name }).click();

  const requests = [];
  for (let jobNumber = 1; jobNumber <= 7; jobNumber++) {
    (await client.createSession({ id: `job-${jobNumber}` })).send(`Job ${jobNumber}`);
    requests.push(await nextRequest());
    requests.at(-1).text(`Working on ${jobNumber}`);
    await openSession(`job-${jobNumber}`);
    await expect.poll(getTranscript).toContain(`Working on ${jobNumber}`);
  }
  await expect.poll(() => getTexts(".sessions .badge")).toEqual(Array(7).fill("working"));
  await expect.poll(() => streams.size).toBe(1);
  const requestBody = [...streams][0].postDataBuffer().toString("latin1");
  expect(requestBody.match(/job-\d/g)).toHaveLength(7);

  // With `GetSession` blocked, only a session that stayed subscribed can show this text.
  await page.route("**/GetSession", (route) => route.abort());
  requests[0].text(", unseen");
  await openSession("job-1");
  await expect.poll(getTranscript).toContain("Working on 1, unseen");
  await getButton("Stop").click();
  await requests[0].waitForHangUp();
  await expect.poll(() => getTexts(".sessions .badge")).toEqual(Array(6).fill("working"));
});

test("background windows and hidden tabs leave an HTTP connection available for StopTurn", async () => {
  const { page, profile, getButton, getTranscript, holdInTool } = await openConsole();
  await holdInTool();
  // A headless browser reports every page as visible and focused.
  await profile.addInitScript(() => {
    document.hasFocus = () => false;
  });
  const otherTabs = [];
  for (const isHidden of [true, true, true, true, false, false]) {
    const tab = await openTab(profile, page.url());
    otherTabs.push(tab);
    if (isHidden) await setVisibility(tab.page, "hidden");
  }

  await getButton("Stop").click();
  await expect.poll(getTranscript).toContain("Turn stopped");
  await expect.poll(otherTabs.at(-1).getTranscript).toContain("Turn stopped");
  await expect.poll(() => otherTabs[0].getTexts(".sessions .badge")).toEqual([]);
  await setVisibility(otherTabs[0].page, "visible");
  await expect.poll(otherTabs[0].getTranscript).toContain("Turn stopped");
});

function setVisibility(page, state) {
  return page.evaluate((value) => {
    Object.defineProperty(document, "visibilityState", { value, configurable: true });
    document.dispatchEvent(new Event("visibilitychange"));
  }, state);
}

test("each session has its own draft, and is renamed and deleted", async () => {
  const { page, composer, getButton, getTexts, getSessionId } = await openConsole();
  const firstSessionId = getSessionId();
  await composer.fill("First draft");
  await getButton("New session").click();
  await expect.poll(() => composer.inputValue()).toBe("");
  await composer.fill("Second draft");

  await getButton("Rename or delete").click();
  await page.getByLabel("Title").fill("Doomed");
  await getButton("Rename").click();
  await expect.poll(() => getTexts(".sessions bdi")).toEqual(["Doomed", "New session"]);
  await getButton("Rename or delete").click();
  await getButton("Delete").click();
  await getButton("Delete for good").press("Enter");

  await expect.poll(getSessionId).toBe(firstSessionId);
  await expect.poll(() => composer.inputValue()).toBe("First draft");
  expect(await page.evaluate(() => JSON.stringify(localStorage))).not.toContain("Second draft");
});

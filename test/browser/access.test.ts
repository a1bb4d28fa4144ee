import axe from "axe-core";
import { expect, test } from "vitest";
import { openConsole } from "./testing/console.js";

async function expectAccessible(page) {
  await page.evaluate(axe.source);
  const { violations } = await page.evaluate(() => window.axe.run({ preload: false }));
  const violationDescriptions = violations.flatMap(({ id, nodes }) =>
    nodes.map((node) => `${id}: ${node.html} ${node.failureSummary}`),
  );
  expect(violationDescriptions).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth - innerWidth)).toBe(0);
}

const phoneProfile = { viewport: { width: 320, height: 640 }, hasTouch: true, isMobile: true };

test.each([
  ["light", { colorScheme: "light" }],
  ["dark", { colorScheme: "dark" }],
  ["phone", phoneProfile],
])("axe reports no violations in any state: %s", async (name, profile) => {
  const { page, getButton, sendMessage, clickRowButton, startTurn, getQueueRows } = await openConsole({
    agent: { approval: "always" },
    profile,
  });
  await expectAccessible(page);

  await startTurn();
  await getButton("Approve").waitFor();
  await sendMessage("A steer");
  for (const text of ["Queued", "Held", "Edited"]) await sendMessage(text, "Alt+Enter");
  await clickRowButton("Held", "Hold");
  await clickRowButton("Edited", "Edit");
  await expect.poll(getQueueRows).toContain("Held held: waits until it is released");
  await expectAccessible(page);
  for (const control of await page.locator(".chat button:visible").all()) {
    const { x, width } = await control.boundingBox();
    expect(x + width).toBeLessThanOrEqual(page.viewportSize().width);
  }

  await getButton("Agent settings: main").click();
  await expectAccessible(page);
  await getButton("Close").click();

  if (name === "phone") await getButton("Inspector").click();
  await page.locator(".turn").waitFor();
  await expectAccessible(page);
  await getButton("Events").click();
  await page.locator(".event summary").first().click();
  await expectAccessible(page);
  await getButton("Close the inspector").click();

  if (name === "phone") await getButton("Sessions").click();
  await expectAccessible(page);
  await getButton("Sign out").click();
  await expectAccessible(page);
});

test("the queue is operable by keyboard, keeps the focus, and announces changes", async () => {
  const { page, getQueueRows, getTexts, nextRequest } = await openConsole();
  const { keyboard } = page;
  const getFocusedName = () =>
    page.evaluate(() => document.activeElement.ariaLabel ?? document.activeElement.textContent.slice(0, 40));
  async function typeAndPress(text, keys) {
    await keyboard.type(text);
    await keyboard.press(keys);
  }
  async function activatePreviousControl(name) {
    for (let pressCount = 0; pressCount < 20 && (await getFocusedName()) !== name; pressCount++)
      await keyboard.press("Shift+Tab");
    expect(await getFocusedName()).toBe(name);
    await keyboard.press("Enter");
  }
  const toQueuedRows = (...texts) => texts.map((text) => `${text} queued: waits for its turn`);

  await typeAndPress("Write", "Enter");
  const request = await nextRequest();
  await typeAndPress("Alpha", "Alt+Enter");
  await typeAndPress("Bravo", "Alt+Enter");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Bravo"));

  await activatePreviousControl("Move up");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Bravo", "Alpha"));
  expect(await getFocusedName()).toBe("Move up");
  await typeAndPress("", "Tab");
  await keyboard.press("Enter");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Bravo"));
  expect(await getFocusedName()).toBe("Move down");

  for (const key of ["Tab", "Tab", "Enter"]) await keyboard.press(key);
  expect(await getFocusedName()).toBe("Edit the message");
  await typeAndPress(" two", "Enter");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha", "Bravo two"));
  expect(await getFocusedName()).toBe("Message");
  await activatePreviousControl("Remove");
  await expect.poll(getQueueRows).toEqual(toQueuedRows("Alpha"));
  expect(await getFocusedName()).toBe("Message");

  const getAnnouncements = async () => (await getTexts("[role=log]"))[0];
  expect(await getAnnouncements()).toContain("“Alpha”: queued: waits for its turn.");
  request.text("Half an");
  await page.locator(".markdown").getByText("Half an").waitFor();
  expect(await getAnnouncements()).not.toContain("Half an");
  request.reply(" answer.");
  await expect.poll(getAnnouncements).toContain("Half an answer.");
});

test("the theme follows the system until it is toggled, and the override persists", async () => {
  const { page, getButton } = await openConsole({ profile: { colorScheme: "dark" } });
  const getBackgroundColor = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  expect(await getBackgroundColor()).toBe("rgb(21, 21, 27)");
  await getButton("Switch between light and dark").click();
  await page.reload();
  expect(await getBackgroundColor()).toBe("rgb(255, 255, 255)");
});

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startMidturnHost, token } from "../testing/serve.js";
import { createProfile, openTab, readSignInLink, startEmbeddedHost } from "./testing/console.js";

test("the printed link signs in to the demo, leaves no secret in the URL, and stays signed in after a restart", async () => {
  const host = await startMidturnHost({ env: { MIDTURN_TOKEN: "" } });
  const link = await readSignInLink(host);
  const profile = await createProfile();
  const { page, getButton, getTranscript } = await openTab(profile, link);
  expect(page.url()).toMatch(/\/#session=\w+$/);
  await getButton("Run the demo").click();
  await expect.poll(getTranscript).toContainEqual(expect.stringContaining("I'm a scripted demo"));

  const secret = readFileSync(join(host.dataDirectory, "token"), "utf8").trim();
  expect(host.output.stdout + host.output.stderr).not.toContain(secret);
  expect(await profile.cookies()).toEqual([]);
  await openTab(await createProfile(), link);

  expect(await readSignInLink(await host.restart())).not.toBe(link);
  await page.reload();
  await getButton("Approve").waitFor();
  await page.goBack();
  expect(page.url()).toBe("about:blank");
});

test("an expired link shows the sign-in form, which accepts only the correct token", async () => {
  const { link } = await startEmbeddedHost({ run: async () => {} }, { linkLifetimeMs: 0 });
  const page = await (await createProfile()).newPage();
  await page.goto(link);
  await page.getByRole("alert").getByText("This sign-in link has expired").waitFor();
  expect(await page.locator("#token-help").innerText()).toContain("midturn token");

  const tokenInput = page.getByLabel("Token");
  await tokenInput.fill("wrong");
  await tokenInput.press("Enter");
  await page.getByRole("alert").getByText("That is not this host's token.").waitFor();
  await tokenInput.fill(` ${token} `);
  await tokenInput.press("Enter");
  await page.getByRole("button", { name: "Sign out" }).click();
  await page.reload();
  await tokenInput.waitFor();
});

test("when the token changes, the page prompts for it and then sends the unsent message", async () => {
  const host = await startMidturnHost();
  const { page, sendMessage, getTranscript } = await openTab(
    await createProfile(),
    await readSignInLink(host),
  );
  await host.kill();
  await sendMessage("Typed meanwhile");
  const port = new URL(host.url).port;
  await startMidturnHost({ directory: host.directory, port, env: { MIDTURN_TOKEN: "another-token" } });

  await page.getByLabel("Token").fill("another-token");
  await page.getByLabel("Token").press("Enter");
  await expect.poll(getTranscript).toContain("Typed meanwhile delivered");
});

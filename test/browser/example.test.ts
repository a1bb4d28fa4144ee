import { readFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import { createServer } from "vite";
import { expect, onTestFinished, test, vi } from "vitest";
import {
  createLoopConfig,
  createTemporaryDirectory,
  startMidturnHost,
  startScriptedProvider,
  token,
} from "../testing/serve.js";
import { createProfile, TIMEOUT_MS } from "./testing/console.js";

const root = fileURLToPath(new URL("../../examples/react-chat", import.meta.url));

test("the example chat runs as its README describes, and has fewer than 60 lines", async () => {
  expect(readFileSync(`${root}/chat.tsx`, "utf8").split("\n").length).toBeLessThan(60);
  const provider = await startScriptedProvider();
  const route = provider.route(() => true);
  vi.stubEnv("MIDTURN_URL", (await startMidturnHost({ config: createLoopConfig(provider) })).url);
  const vite = await createServer({
    root,
    cacheDir: createTemporaryDirectory(),
    logLevel: "error",
    server: { port: 0 },
  });
  onTestFinished(() => vite.close());
  await vite.listen();

  const page = await (await createProfile()).newPage();
  page.on("dialog", (dialog) => dialog.accept(token));
  await page.goto(vite.resolvedUrls.local[0]);
  const composer = page.getByLabel("Message");
  await composer.fill("Write");
  await composer.press("Enter");
  (await route.nextRequest({ timeoutMs: TIMEOUT_MS })).text("Writing");
  await page.getByText("Writing").waitFor();

  await composer.fill("Afterwards");
  await composer.press("Alt+Enter");
  await page.getByText("Afterwards QUEUED").waitFor();
  await composer.press("Escape");
  await page.getByRole("button", { name: "Release" }).click();
  const request = await route.nextRequest({ timeoutMs: TIMEOUT_MS });
  expect(request.items.at(-1)).toMatchObject({ type: "user_text", text: "Afterwards" });
});

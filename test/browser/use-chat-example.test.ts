import { once } from "node:events";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";
import { createServer } from "vite";
import { expect, onTestFinished, test, vi } from "vitest";
import { issueToken } from "../../examples/express/tokens.js";
import { runProgram } from "../testing/program.js";
import { createTemporaryDirectory, startScriptedProvider } from "../testing/serve.js";
import { createProfile, TIMEOUT_MS } from "./testing/console.js";

const root = fileURLToPath(new URL("../../examples/use-chat", import.meta.url));

test("the useChat example imports a history, selects a model, and separates its users", async () => {
  const provider = await startScriptedProvider();
  const route = provider.route(() => true);
  const server = runProgram(process.execPath, [`${root}/server.js`], {
    cwd: createTemporaryDirectory(),
    env: { APP_SECRET: "secret", MODEL_URL: provider.modelUrl, MODELS: "small,large", PORT: "0" },
  });
  const [line] = await once(createInterface(server.child.stdout), "line");
  vi.stubEnv("MIDTURN_URL", line.split(" ").at(-1));
  const vite = await createServer({
    root,
    cacheDir: createTemporaryDirectory(),
    logLevel: "error",
    server: { port: 0 },
  });
  onTestFinished(() => vite.close());
  await vite.listen();

  const profile = await createProfile();
  async function openPage(token, chat = "main") {
    const page = await profile.newPage();
    await page.goto(`${vite.resolvedUrls.local[0]}#${new URLSearchParams({ token, chat })}`);
    return page;
  }
  const getTexts = (page) => page.locator("[role=log] p").allInnerTexts();
  const createMessage = (role, text) => ({ id: role, role, parts: [{ type: "text", text }] });

  const page = await openPage(issueToken("secret", { user: "ada" }));
  const buffer = Buffer.from(
    JSON.stringify([createMessage("user", "Earlier"), createMessage("assistant", "Reply.")]),
  );
  await page
    .getByLabel("Import a useChat history")
    .setInputFiles({ name: "chat.json", mimeType: "application/json", buffer });
  await expect.poll(() => getTexts(page)).toEqual(["Earlier", "Reply."]);
  await page.getByLabel("Model").selectOption("large");
  await page.getByLabel("Message").fill("Next");
  await page.getByLabel("Message").press("Enter");
  const request = await route.nextRequest({ timeoutMs: TIMEOUT_MS });
  expect([request.json.model, ...request.userTexts]).toEqual(["large", "Earlier", "Next"]);
  request.reply("Answer.");
  await page.reload();
  await expect.poll(() => getTexts(page)).toEqual(["Earlier", "Reply.", "Next", "Answer."]);

  const chatId = new URLSearchParams(new URL(page.url()).hash.slice(1)).get("chat");
  const otherUserPage = await openPage(issueToken("secret", { user: "bob" }), chatId);
  await otherUserPage.getByRole("option", { name: "large" }).waitFor({ state: "attached" });
  expect(await getTexts(otherUserPage)).toEqual([]);
  await (await openPage("forged")).getByRole("alert").waitFor();
});

import { mkdtempSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { createClient, MessageState, Mode } from "@midturn/sdk-client";
import { expect, it, onTestFinished } from "vitest";
import { issueToken } from "../examples/express/tokens.js";
import { startScript } from "./testing/script.js";

const secret = "test-secret";
const createToken = (user, team = "acme") => issueToken(secret, { user, team });

async function startBot() {
  const dataDirectory = mkdtempSync(join(tmpdir(), "midturn-thread-bot-"));
  onTestFinished(() => rmSync(dataDirectory, { recursive: true }));
  const provider = await createScriptedProvider({ timeoutMs: 60_000 });
  onTestFinished(() => provider.close());
  const env = {
    APP_SECRET: secret,
    DATA_DIRECTORY: dataDirectory,
    MODEL_URL: provider.modelUrl,
    MODEL_ID: "scripted",
  };
  let server = await startScript("examples/thread-bot/server.js", { env });
  const { url } = server;
  return {
    model: provider.route(() => true),
    createClient: (user) =>
      createClient({ url: `${url}/agents`, token: createToken(user), retry: { maxDelayMs: 200 } }),
    async postWebhook({ token = createToken("app:ci"), key = "build-812" } = {}) {
      const headers = { authorization: `Bearer ${token}`, "idempotency-key": key };
      return (await fetch(`${url}/webhooks/release`, { method: "POST", headers, body: "Build 812 failed." }))
        .status;
    },
    async crashAndRestart() {
      await server.kill("SIGKILL");
      server = await startScript("examples/thread-bot/server.js", {
        env: { ...env, PORT: new URL(url).port },
      });
    },
    readDecisions: () => readFileSync(join(dataDirectory, "decisions.jsonl"), "utf8"),
    stop: () => server.kill("SIGTERM"),
  };
}

it("the thread bot survives SIGKILL during a burst, a response, queued context and a question", {
  timeout: 180_000,
}, async () => {
  const bot = await startBot();
  const { model } = bot;
  await bot.createClient("alice").createSession({ id: "release" });
  const [alice, bob, carol, ci] = ["alice", "bob", "carol", "app:ci"].map((user) =>
    bot.createClient(user).session("release"),
  );
  onTestFinished(carol.view.subscribe(() => {}));

  // A burst from three senders, with a crash during its delay and another during the response.
  const burst = [];
  for (const [session, text] of [
    [alice, "Ship today?"],
    [bob, "Not on a Friday."],
    [carol, "QA is done."],
    [alice, "Please."],
  ]) {
    burst.push(session.send(text, { mode: "collect" }));
    await burst.at(-1).acknowledged();
  }
  const answers = Promise.all(burst.map((message) => message.answer()));
  expect((await alice.get()).turn).toBeUndefined();
  await bot.crashAndRestart();
  const abandonedRequest = await model.nextRequest();
  abandonedRequest.text("Partial text");
  await expect.poll(() => JSON.stringify(carol.view.getSnapshot().turn)).toContain("Partial text");
  await bot.crashAndRestart();
  const burstRequest = await model.nextRequest();
  const burstText = [
    "Ship today?",
    '<user-message from="bob" all-earlier-messages-from="alice"> Not on a Friday. </user-message>',
    '<user-message from="carol"> QA is done. </user-message>',
    '<user-message from="alice"> Please. </user-message>',
  ].join(" ");
  const getUserText = ({ userTexts }) => userTexts.join(" ").replaceAll(/\s+/g, " ");
  expect([abandonedRequest, burstRequest].map(getUserText)).toEqual([burstText, burstText]);
  burstRequest.reply("Bob objects.");
  expect(await answers).toEqual(Array(4).fill("Bob objects."));

  // A webhook, redelivered after a crash.
  expect(await bot.postWebhook()).toBe(202);
  await bot.crashAndRestart();
  const queuedContext = { sender: "app:ci", mode: Mode.CONTEXT, state: MessageState.QUEUED };
  expect((await alice.get()).queue).toMatchObject([queuedContext]);
  expect(await bot.postWebhook()).toBe(202);
  expect(await bot.postWebhook({ key: "" })).toBe(400);
  expect(await bot.postWebhook({ token: "invalid" })).toBe(401);
  expect(await bot.postWebhook({ token: createToken("app:ci", "other-team") })).toBe(404);
  const idleSnapshot = await alice.get();
  expect([idleSnapshot.turn, idleSnapshot.queue]).toMatchObject([undefined, [queuedContext]]);

  // A question in Bob's turn, which Carol answers after a crash.
  const decisionMessage = bob.send("Let's decide.");
  const decisionRequest = await model.nextRequest();
  const fullText = `${burstText} <context-message from="app:ci"> Build 812 failed. </context-message> <user-message from="bob"> Let's decide. </user-message>`;
  expect(getUserText(decisionRequest)).toBe(fullText);
  const [question, choices] = ["When do we ship?", ["today", "Monday"]];
  decisionRequest.toolCall({
    name: decisionRequest.tools[0],
    arguments: JSON.stringify({ question, choices }),
  });
  decisionRequest.finish();
  await expect.poll(() => carol.view.getSnapshot().inputRequests).toMatchObject([{ prompt: question }]);
  const [inputRequest] = carol.view.getSnapshot().inputRequests;
  expect(JSON.parse(inputRequest.schema).properties.choice.enum).toEqual(choices);
  await bot.crashAndRestart();
  await expect(ci.answerInput(inputRequest.id, { choice: "today" })).rejects.toMatchObject({
    reason: "permission_denied",
  });
  await expect(carol.answerInput(inputRequest.id, { choice: "never" })).rejects.toMatchObject({
    reason: "invalid_request",
  });
  const firstAnswer = await carol.answerInput(inputRequest.id, { choice: "Monday" });
  expect(firstAnswer).toMatchObject({ actor: "carol", cancelled: false });
  expect(await alice.answerInput(inputRequest.id, { choice: "today" })).toEqual(firstAnswer);
  const finalRequest = await model.nextRequest();
  expect(getUserText(finalRequest)).toBe(fullText);
  expect(finalRequest.items.filter(({ type }) => type === "tool_result")).toMatchObject([
    { text: "Recorded the decision: Monday" },
  ]);
  finalRequest.reply("We ship on Monday.");
  expect(await decisionMessage.answer()).toBe("We ship on Monday.");

  expect(bot.readDecisions()).toBe(`${JSON.stringify({ question, choice: "Monday" })}\n`);
  expect(model.requests).toHaveLength(4);
  const { transcript, queue } = await alice.get();
  const senders = transcript.flatMap(({ entry }) => (entry.case === "message" ? [entry.value.sender] : []));
  expect(senders).toEqual(["alice", "bob", "carol", "alice", "app:ci", "bob"]);
  expect([new Set(transcript.map(({ turnId }) => turnId)).size, queue]).toEqual([2, []]);
  await expect.poll(() => carol.view.getSnapshot().transcript).toEqual(transcript);
  expect(await bot.stop()).toBe(0);
});

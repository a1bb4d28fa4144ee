import { rmSync } from "node:fs";
import { join } from "node:path";
import { toJson } from "@bufbuild/protobuf";
import { SessionEventSchema, SessionSchema } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { expect, test, vi } from "vitest";
import { token } from "../testing/serve.js";
import { callTool, expectWithPolling, startAgent, startMockAgent } from "./testing/agent.js";

vi.setConfig({ testTimeout: 90_000 });

const jsonOptions = { alwaysEmitImplicit: true };
const parseJsonLines = (text) =>
  text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));

test("sessions lists every page, as a table or as Protobuf JSON", async () => {
  const { run, client, waitForTurn } = await startMockAgent();
  expect(await run(["sessions", "--json"]).exited).toEqual({ code: 0, stdout: "[]\n", stderr: "" });
  for (let index = 0; index < 101; index++) await client.createSession({ id: `s${index}` });
  const busySession = await client.createSession({ id: "busy", metadata: { title: "a\nb\x1b[2J\x9b" } });
  busySession.send("first");
  await busySession.send("second").acknowledged();
  await waitForTurn(1);

  const lines = (await run(["sessions"]).exited).stdout.trimEnd().split("\n");
  expect(lines).toHaveLength(103);
  expect(lines[0]).toBe("ID    AGENT  STATUS   WAITING  UPDATED           TITLE");
  expect(lines[1]).toMatch(
    /^busy {2}bare {3}working {2}1 +\d{4}-\d\d-\d\d \d\d:\d\d {2}a ↵ b␛\[2J<U\+009B>$/,
  );

  const { stdout } = await run(["sessions", "--json"]).exited;
  const { sessions } = await client.listSessions({ pageSize: 200 });
  expect(JSON.parse(stdout)).toEqual(sessions.map((session) => toJson(SessionSchema, session, jsonOptions)));
  expect(stdout).not.toContain("\x9b");
});

test("tail --json prints each event once, as Protobuf JSON, across a host crash", async () => {
  const { run, client, model, host } = await startAgent({ approval: "always" });
  const session = await client.createSession({ id: "s" });
  session.send(["first", { data: Buffer.from("hi"), mediaType: "text/plain" }], {
    metadata: { $typeName: "x" },
  });
  (await model.nextRequest()).text("A false start");
  const tail = run(["tail", "s", "--json", "--retry-for", "80"]);
  await expectWithPolling(() => tail.output.stdout).toContain("A false start");

  await host.restart();
  callTool(await model.nextRequest());
  await expectWithPolling(() => tail.output.stdout).toContain("approvalRequested");
  await session.stop();
  await expectWithPolling(() => tail.output.stdout).toMatch(/turnEnded.*\n$/);

  const log = [];
  for await (const { events, caughtUp } of client.streamSessions([{ sessionId: "s" }])) {
    log.push(...events.map((event) => toJson(SessionEventSchema, event, jsonOptions)));
    if (caughtUp) break;
  }
  expect(parseJsonLines(tail.output.stdout)).toEqual(log);
  const completeLog = await run(["tail", "s", "--json", "--no-follow"]).exited;
  expect([completeLog.code, parseJsonLines(completeLog.stdout)]).toEqual([0, log]);
});

test("tail prints the whole conversation, and exits when the session is deleted", async () => {
  const { run, client, model } = await startAgent();
  model.respondWith((request) => request.reply("ok"));
  const session = await client.createSession({ id: "s" });
  const texts = Array.from({ length: 35 }, (_, index) => `question ${index}`);
  await texts
    .map((text) => session.send(text, { mode: "queue" }))
    .at(-1)
    .answer();
  const stdout = texts.map((text) => `> ${text}\nok\n\n`).join("");
  expect(await run(["tail", "s", "--no-follow"]).exited).toEqual({ code: 0, stdout, stderr: "" });

  const newEventsTail = run(["tail", "s", "--new"]);
  await expectWithPolling(async () => {
    await session.send("news").answer();
    return newEventsTail.output.stdout;
  }).toContain("> news\nok\n");
  await session.delete();
  expect(await newEventsTail.exited).toMatchObject({
    code: 1,
    stdout: expect.not.stringContaining("question"),
  });
  expect(await run(["tail", "missing"]).exited).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/^midturn: .*\n$/),
  });
});

test.for([["tail", "s"], ["tail", "s", "--json"], ["sessions"], ["send", "-s", "s", "hi"], ["chat", "s"]])(
  "%s exits with 0 and no message when stdout is closed",
  async (args) => {
    const { run, client, model } = await startAgent();
    model.respondWith((request) => request.reply("ok"));
    await (await client.createSession({ id: "s" })).send("first").answer();
    const command = run(args, "hi\n");
    command.child.stdout.destroy();
    expect(await command.exited).toMatchObject({ code: 0, stderr: "" });
  },
);

test("tail during a turn prints a message with no receipt yet before its answer", async () => {
  const { run, client, waitForTurn } = await startMockAgent();
  (await client.createSession({ id: "s" })).send("first");
  const { emitText, context } = await waitForTurn(1);
  await emitText("So far.");
  await context.emit({ type: "stepEnded" });
  expect(await run(["tail", "s", "--no-follow"]).exited).toMatchObject({ stdout: "> first\nSo far.\n" });
});

test("tail prints the entries that follow a restore, although their sequence numbers are lower", async () => {
  const { run, client, model, host } = await startAgent();
  model.respondWith((request) => request.reply("ok"));
  const session = await client.createSession({ id: "s" });
  await session.send("before the backup").answer();
  const backup = join(host.directory, "backup");
  expect(await run(["export", backup, "--data", host.dataDirectory]).exited).toMatchObject({ code: 0 });
  for (const text of ["lost 1", "lost 2"]) await session.send(text).answer();
  const tail = run(["tail", "s", "--retry-for", "80"]);
  await expectWithPolling(() => tail.output.stdout).toContain("> lost 2\nok\n\n");

  // Suspend tail, so that its next snapshot already contains the new turn.
  tail.child.kill("SIGSTOP");
  await host.kill();
  rmSync(host.dataDirectory, { recursive: true });
  expect(await run(["import", backup, "--data", host.dataDirectory]).exited).toMatchObject({ code: 0 });
  await host.start();
  await createClient({ url: host.url, token }).session("s").send("after the restore").answer();
  tail.child.kill("SIGCONT");

  const earlierOutput = ["before the backup", "lost 1", "lost 2"].map((text) => `> ${text}\nok\n\n`).join("");
  await expectWithPolling(() => tail.output.stdout).toBe(
    `${earlierOutput}[A rewind or a restore removed the latest entries above.]\n> after the restore\nok\n\n`,
  );
});

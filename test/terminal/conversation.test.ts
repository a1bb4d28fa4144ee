import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test, vi } from "vitest";
import { createTemporaryDirectory } from "../testing/serve.js";
import { expectWithPolling, startHarnessAgent } from "./testing/agent.js";
import { conversationHarness } from "./testing/conversation-harness.js";

vi.setConfig({ testTimeout: 90_000 });

function writeHistoryFile(history) {
  const path = join(createTemporaryDirectory(), "history.json");
  writeFileSync(path, JSON.stringify(history));
  return path;
}

test("send exits with 4 on an input request, or declines it with --approvals deny", async () => {
  const { run, client } = await startHarnessAgent(conversationHarness);
  const [blocked, declined] = await Promise.all([
    run(["send", "-s", "s", "--json", "ask"]).exited,
    run(["send", "--approvals", "deny", "ask"]).exited,
  ]);
  expect(blocked.code).toBe(4);
  expect(blocked.stderr).toMatch(/needs input: "<u>Where<\/u>\? ␛\[2J" Answer it with: midturn chat s\n$/);
  const [{ id }] = (await client.session("s").get()).turn.inputRequests;
  expect(JSON.parse(blocked.stdout)).toMatchObject({ inputRequest: { id }, error: { kind: "input" } });
  expect(declined).toMatchObject({ code: 0, stdout: 'Result: "declined"\n' });
  expect((await run(["tail", "s", "--no-follow"]).exited).stdout).toContain(
    "[needs input] <u>Where</u>? ␛[2J\n",
  );
});

test("send --mode context exits without a turn, and the next turn reads the message with its options", async () => {
  const { run } = await startHarnessAgent(conversationHarness);
  expect(await run(["send", "-s", "s", "--id", "c", "--mode", "context", "CI failed"]).exited).toMatchObject({
    code: 0,
    stdout: "c\tqueued: context for the next model request\n",
  });
  expect((await run(["send", "-s", "s", "--option", "model=large", "why"]).exited).stdout).toBe(
    "large read CI failed + why\n",
  );
  expect((await run(["tail", "s", "--no-follow"]).exited).stdout).toMatch(/^context> CI failed\n> why\n/);
});

test("send reports sources, files and the latest data outside the answer's text", async () => {
  const { run } = await startHarnessAgent(conversationHarness);
  const [textResult, jsonResult] = await Promise.all([
    run(["send", "-s", "s", "cite"]).exited,
    run(["send", "--json", "cite"]).exited,
  ]);
  expect(textResult).toEqual({
    code: 0,
    stdout: "Sunny\n",
    stderr:
      'midturn: source: Forecast (https://example.test/a)\nmidturn: file: [map.txt, 3 B]\nmidturn: data: weather "sunny"\n',
  });
  expect(JSON.parse(jsonResult.stdout)).toMatchObject({
    sources: [{ title: "Forecast" }],
    files: [{ name: "map.txt" }],
    data: [{ json: '"sunny"' }],
  });
});

test("tail follows --replaces and --regenerate without skipping or duplicating output", async () => {
  const { run, client } = await startHarnessAgent(conversationHarness);
  const session = await client.createSession({ id: "s" });
  await session.send("one").answer();
  await session.send("two", { id: "two" }).answer();
  const [textTail, jsonTail] = [run(["tail", "s"]), run(["tail", "s", "--json"])];
  const getSequences = () =>
    jsonTail.output.stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line).sequence);
  await expectWithPolling(() => textTail.output.stdout).toContain("small read two\n\n");
  await expectWithPolling(() => getSequences().length).toBeGreaterThan(0);

  expect((await run(["send", "-s", "s", "--replaces", "two", "three"]).exited).stdout).toBe(
    "small read three\n",
  );
  await expectWithPolling(() => textTail.output.stdout).toContain("small read three\n\n");
  expect((await run(["send", "-s", "s", "--regenerate", "--option", "model=large"]).exited).stdout).toBe(
    "large read three\n",
  );
  const rewindNotice = "[A rewind or a restore removed the latest entries above.]\n";
  await expectWithPolling(() => textTail.output).toEqual({
    stdout: `> one\nsmall read one\n\n> two\nsmall read two\n\n${rewindNotice}> three\nsmall read three\n\n${rewindNotice}> three\nlarge read three\n\n`,
    stderr: "",
  });
  const { sequence } = await session.get();
  await expectWithPolling(getSequences).toEqual(Array.from({ length: sequence }, (_, index) => index + 1));
});

test("--import and --fork start a session from a history, and tail names other senders", async () => {
  const { run } = await startHarnessAgent(conversationHarness);
  const path = writeHistoryFile([
    { role: "user", content: "Hello", sender: "$& bob" },
    { role: "assistant", content: "Hi" },
  ]);
  expect((await run(["send", "-s", "a", "--id", "m", "--import", path, "one"]).exited).code).toBe(0);
  expect((await run(["send", "-s", "b", "--fork", "a", "--fork-before", "m", "two"]).exited).code).toBe(0);
  expect((await run(["tail", "b", "--no-follow"]).exited).stdout).toBe(
    "from $& bob> Hello\nHi\n> two\nsmall read two\n\n",
  );
});

test("invalid rewind and import arguments exit with 1, and create no session", async () => {
  const { run, client } = await startHarnessAgent(conversationHarness);
  const cases = [
    [
      ["--import", writeHistoryFile([{ role: "system", content: "a" }]), "hi"],
      /Cannot import .*at \[0\]\.role/,
    ],
    [["--fork-before", "m", "hi"], /--fork-before requires --fork/],
    [["-s", "missing", "--replaces", "m", "hi"], /missing/],
  ];
  const results = await Promise.all(cases.map(([args]) => run(["send", ...args]).exited));
  expect(results).toMatchObject(
    cases.map(([, pattern]) => ({ code: 1, stderr: expect.stringMatching(pattern) })),
  );
  expect((await client.listSessions()).sessions).toEqual([]);
});

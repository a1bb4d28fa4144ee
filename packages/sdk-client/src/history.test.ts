import { expect, test } from "vitest";
import { Mode, ToolOutcome, textOf } from "./index.js";
import { createFixture, getIds } from "./testing/fixture.js";
import { dropResponse } from "./testing/network.js";

const capabilities = { features: ["history_import", "context_messages"], mediaTypes: ["*/*"] };

const fetchEntries = async (session) =>
  (await session.get()).transcript.flatMap(({ entry }) => (entry.case === "turnEnded" ? [] : entry.value));

test("imports messages, files and tool calls once despite a lost response, and forks them", async () => {
  const { client, network } = await createFixture({ capabilities });
  network.once("CreateSession", dropResponse);
  const session = await client.createSession({
    history: [
      {
        role: "user",
        content: ["Read it", new File(["bytes"], "a.txt", { type: "text/plain" })],
        sender: "bob",
      },
      {
        role: "assistant",
        toolCalls: [{ id: "c", name: "read", arguments: "{}", output: "No", isError: true }],
      },
      { entry: { case: "step", value: { parts: [{ part: { case: "text", value: "It failed" } }] } } },
      { role: "context", content: "CI passed", id: "context" },
      { role: "user", content: "Why?" },
    ],
  });
  const entries = await fetchEntries(session);
  expect(entries.map(textOf)).toEqual(["Read it", "", "It failed", "CI passed", "Why?"]);
  expect(entries).toMatchObject([
    { id: "imported-0", sender: "bob" },
    { results: [{ callId: "c", outcome: ToolOutcome.ERROR, output: "No" }] },
    {},
    { mode: Mode.CONTEXT },
    { id: "imported-4" },
  ]);

  const fork = await client.createSession({
    forkFrom: { sessionId: session.id, beforeMessageId: "context" },
  });
  const forkedEntries = await fetchEntries(fork);
  expect(forkedEntries.map(textOf)).toEqual(["Read it", "", "It failed"]);
  expect(new TextDecoder().decode(await fork.getFile(forkedEntries[0].content[1].part.value))).toBe("bytes");
});

test.for([
  [
    { role: "system", content: "a" },
    'history[0].role must be one of user, assistant, context, not "system".',
  ],
  [{ role: "user", content: [{ text: "a" }] }, "history[0].content: Part 1 is not a string"],
  [
    { role: "assistant", content: [{ type: "text", text: "a" }] },
    "history[0].step.parts[0].text must be a string",
  ],
])("rejects the history entry %j, and creates nothing", async ([entry, message]) => {
  const { client } = await createFixture({ capabilities });
  await expect(client.createSession({ history: [entry] })).rejects.toMatchObject({
    reason: "invalid_request",
    message: expect.stringContaining(message),
  });
  expect(getIds((await client.listSessions()).sessions)).toEqual(["s"]);
});

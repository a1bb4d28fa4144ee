import { create, type MessageInitShape } from "@bufbuild/protobuf";
import { StepOutcome, ToolOutcome, type TranscriptEntry, TranscriptEntrySchema } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { formatValue } from "../kit/describe.js";
import { expectEqual, expectRefusal, expectThat } from "../kit/expect.js";
import { getTranscriptMessages } from "../kit/fold.js";
import type { SessionOptions, TestHost } from "../kit/host.js";
import type { Traceable } from "../kit/model-exchange.js";
import { SkipError } from "../kit/skip.js";
import { type Part, toContent } from "../kit/test-message.js";
import { createToken, getEntryTokens } from "../kit/tokens.js";
import { expectFileBytes, getFileId } from "./files.js";
import { createSupportedFile, expectFile } from "./sample-files.js";

const needs = ["history_import"] as const;

const createEntry = (entry: MessageInitShape<typeof TranscriptEntrySchema>["entry"]) =>
  create(TranscriptEntrySchema, { entry });

/** Creates a message entry. Its content defaults to a new trace token. */
export function createMessageEntry(id: string, parts: Part[] = [createToken("ref", id)]): TranscriptEntry {
  return createEntry({ case: "message", value: { id, content: toContent(parts) } });
}

function createAssistantEntry(): TranscriptEntry {
  const parts = [{ part: { case: "text", value: createToken("say") } as const }];
  return createEntry({ case: "step", value: { parts, outcome: StepOutcome.FINISHED } });
}

/** Creates a step with the tool call `call_imported`, and one result for each of `resultCallIds`. */
function createToolEntry(resultCallIds: string[], output = "done"): TranscriptEntry {
  const call = { id: "call_imported", name: "imported_tool", arguments: "{}" };
  const results = resultCallIds.map((callId) => ({ callId, output, outcome: ToolOutcome.OK }));
  return createEntry({
    case: "step",
    value: { parts: [{ part: { case: "toolCall", value: call } }], results, outcome: StepOutcome.FINISHED },
  });
}

function getTraceables(entries: readonly TranscriptEntry[]): Traceable[] {
  return entries.flatMap(getEntryTokens).map((token) => ({ token }));
}

async function expectNotCreated(
  host: TestHost,
  options: SessionOptions,
  reason: Parameters<typeof expectRefusal>[1],
): Promise<void> {
  const sessionId = host.generateSessionId();
  await expectRefusal(host.sessions.createSession({ sessionId, agentId: host.agentId, ...options }), reason);
  await expectRefusal(host.sessions.getSession({ sessionId }), "session_not_found");
}

function getLimitOrSkip(
  { capabilities }: TestHost,
  name: "maxImportEntries" | "maxImportBytes",
  maxTestable: number,
): number {
  const limit = capabilities.limits?.[name] ?? 0;
  if (limit > 0 && limit <= maxTestable) return limit;
  throw new SkipError(
    "not_applicable",
    `The agent doesn't declare a limit ${name} of at most ${maxTestable}.`,
  );
}

/** `CreateSession` with `history` or `fork_from`. */
export const historyImportCases: HostCase[] = [
  defineCase("import/reaches-the-model", { covers: ["IMPORT-1", "IMPORT-2"], needs }, async ({ host }) => {
    const output = { token: createToken("out") };
    const history = [
      createMessageEntry("H1"),
      createToolEntry(["call_imported"], output.token),
      createAssistantEntry(),
      createMessageEntry("H2"),
      createAssistantEntry(),
    ];
    const session = await host.openSession({ history });
    const { transcript, turn, queue } = await session.takeSnapshot();
    expectEqual(getTraceables(transcript), getTraceables(history), "the text of the transcript");
    expectThat(
      transcript.every(({ imported }) => imported),
      "imported to be set on every entry",
      formatValue(transcript),
    );
    expectThat(
      !turn && queue.length === 0,
      "an idle session with an empty queue",
      formatValue({ turn, queue }),
    );

    const { answer, openingMessage } = await session.startTurnHeldInRequest();
    answer.expectContains(...getTraceables(history).toSpliced(1, 0, output), openingMessage);
  }),

  defineCase("import/duplicate", { covers: ["IMPORT-5"], needs }, async ({ host }) => {
    const history = [createMessageEntry("H"), createAssistantEntry()];
    const request = { sessionId: host.generateSessionId(), agentId: host.agentId, history };
    const [session] = await Promise.all([
      host.openSession({ id: request.sessionId, history }),
      host.sessions.createSession(request),
    ]);
    const { openingMessage } = await session.runTurn();
    await host.sessions.createSession(request);
    await expectRefusal(
      host.sessions.createSession({ ...request, history: [createMessageEntry("other")] }),
      "session_conflict",
    );
    await session.expectTranscript({ id: "H" }, openingMessage);
  }),

  defineCase(
    "import/rewinds-to-an-imported-message",
    { covers: ["IMPORT-1", "REWIND-2"], needs: [...needs, "rewind"] },
    async ({ host }) => {
      const history = ["H1", "H2"].flatMap((id) => [createMessageEntry(id), createAssistantEntry()]);
      const session = await host.openSession({ history });
      const { openingMessage } = await session.runTurn({ replaces: { id: "H2" } });
      await session.expectTranscript({ id: "H1" }, openingMessage);
    },
  ),

  defineCase(
    "import/files",
    { covers: ["IMPORT-2", "IMPORT-3"], needs: [...needs, "files"] },
    async ({ host }) => {
      const file = createSupportedFile(host);
      const source = await host.openSession({
        history: [createMessageEntry("H", [createToken("ref"), file]), createAssistantEntry()],
      });
      const fork = await host.openSession({ forkFrom: { sessionId: source.id } });
      for (const session of [source, fork]) {
        const [message] = getTranscriptMessages((await session.takeSnapshot()).transcript);
        await expectFileBytes(host, session.id, message ? getFileId(message) : "", file.data);
        if (session === source && host.hasFeature("session_management")) {
          source.log.unsubscribe();
          await host.sessions.deleteSession({ sessionId: source.id });
        }
      }
      expectFile((await fork.startTurnHeldInRequest()).answer, file);
    },
  ),

  defineCase("import/invalid-history", { covers: ["IMPORT-4"], needs }, async ({ host, session }) => {
    const invalidEntries = [
      createEntry({ case: undefined }),
      createMessageEntry("H"),
      createMessageEntry("empty", []),
      createToolEntry([]),
      createToolEntry(["call_imported", "call_unknown"]),
    ];
    for (const entry of invalidEntries)
      await expectNotCreated(host, { history: [createMessageEntry("H"), entry] }, "invalid_request");
    await expectNotCreated(
      host,
      { history: [createMessageEntry("H")], forkFrom: { sessionId: session.id } },
      "invalid_request",
    );
  }),

  defineCase("import/entry-limit", { covers: ["IMPORT-4"], needs }, async ({ host }) => {
    const entryCount = getLimitOrSkip(host, "maxImportEntries", 20_000) + 1;
    await expectNotCreated(
      host,
      { history: Array.from({ length: entryCount }, (_, index) => createMessageEntry(`${index}`, ["a"])) },
      "limit_exceeded",
    );
  }),

  defineCase("import/byte-limit", { covers: ["IMPORT-4"], needs }, async ({ host }) => {
    const text = "a".repeat(Math.ceil((getLimitOrSkip(host, "maxImportBytes", 4 << 20) + 1) / 8));
    await expectNotCreated(
      host,
      { history: Array.from({ length: 8 }, (_, index) => createMessageEntry(`${index}`, [text])) },
      "limit_exceeded",
    );
  }),

  defineCase(
    "import/crash",
    { covers: ["IMPORT-1", "CRASH-1"], needs: [...needs, "durable", "restarts"] },
    async ({ host }) => {
      const history = [createMessageEntry("H"), createAssistantEntry()];
      const id = host.generateSessionId();
      await host.crashAndRestart({
        beforeKill: () => host.sessions.createSession({ sessionId: id, agentId: host.agentId, history }),
      });
      const session = await host.openSession({ id });
      (await session.startTurnHeldInRequest()).answer.expectContains(...getTraceables(history));
    },
  ),

  defineCase("fork/before-a-message", { covers: ["IMPORT-3"], needs }, async ({ host, session }) => {
    const { openingMessage: copiedMessage } = await session.runTurn();
    const { openingMessage: omittedMessage } = await session.runTurn();
    const fork = await session.expectNoChange(() =>
      host.openSession({ forkFrom: { sessionId: session.id, beforeMessageId: omittedMessage.id } }),
    );
    const forkMessage = await fork.send("F");
    const exchange = await fork.model.nextRequest();
    exchange.expectContains(copiedMessage, forkMessage);
    exchange.expectExcludes(omittedMessage);
    await fork.runUntilIdle();
    await fork.expectTranscript(copiedMessage, forkMessage);
    (await session.startTurnHeldInRequest()).answer.expectExcludes(forkMessage);
  }),

  defineCase("fork/during-a-turn", { covers: ["IMPORT-3"], needs }, async ({ host, session }) => {
    const { openingMessage: copiedMessage } = await session.runTurn();
    const turn = await session.start();
    await session.steer("S");
    await session.send("Q");
    const fork = await host.openSession({ forkFrom: { sessionId: session.id } });
    await fork.expectTranscript(copiedMessage);
    expectEqual([fork.log.state.turn, fork.log.state.queue], [undefined, []], "the fork's turn and queue");
    await session.runUntilIdle();
    await session.ends(turn, "COMPLETED");
    await fork.expectTranscript(copiedMessage);
  }),

  defineCase("fork/unknown-source", { covers: ["IMPORT-4", "CALL-8"], needs }, async ({ host, session }) => {
    await expectNotCreated(host, { forkFrom: { sessionId: host.generateSessionId() } }, "session_not_found");
    await expectNotCreated(
      host,
      { forkFrom: { sessionId: session.id, beforeMessageId: "no-such-message" } },
      "message_not_found",
    );
  }),

  defineCase(
    "fork/requires-read-permission",
    { covers: ["IMPORT-3", "AUTH-3"], needs: [...needs, "stranger token"] },
    async ({ host, session }) => {
      await session.runTurn();
      const { sessions } = host.withBearerToken(host.fixture.target.strangerToken);
      const request = {
        sessionId: host.generateSessionId(),
        agentId: host.agentId,
        forkFrom: { sessionId: session.id },
      };
      await expectRefusal(sessions.createSession(request), "session_not_found");
    },
  ),
];

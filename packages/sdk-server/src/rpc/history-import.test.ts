import { createConnectTransport } from "@connectrpc/connect-node";
import { foldEvents, MessageState, Mode, SessionStatus, textOf } from "@midturn/protocol";
import { describe, expect, it, vi } from "vitest";
import { completeExchange, describeEntries, startConversationHost } from "../testing/conversation-host.js";
import { createMockHarness } from "../testing/mock-harness.js";
import { createFilePart, createTextPart, getRefusal, startHost } from "../testing/test-host.js";

const sessionId = "copy";
const image = { mediaType: "image/png", name: "a.png", data: Uint8Array.of(1, 2, 3) };
const toEntry = (kind, value, fields) => ({ entry: { case: kind, value }, ...fields });
const createMessage = (id, fields) => toEntry("message", { id, content: [createTextPart(id)], ...fields });
const createAnswer = (text) => toEntry("step", { parts: [createTextPart(text)] });
const toolCall = { part: { case: "toolCall", value: { id: "c", name: "search", arguments: "{}" } } };
const listSessionIds = async (host) => (await host.rpc.listSessions({})).sessions.map(({ id }) => id);
const readFile = async (host, fileId) => [...(await host.rpc.getFile({ sessionId, fileId })).data];

describe("history", () => {
  const history = [
    createMessage("a", {
      sender: "ann",
      content: [createTextPart("a"), createFilePart(image)],
      createTime: 5,
    }),
    toEntry("step", {
      parts: [toolCall],
      results: [{ callId: "c", files: [{ ...image, data: Uint8Array.of(4) }] }],
    }),
    { ...createAnswer("re a"), sequence: 70 },
    createMessage("b"),
    toEntry("contextCompacted", { summary: "summary", lastEntrySequence: 70 }),
    createAnswer("re b"),
  ];

  it("is stored in order with its files, persists across a restart, and is passed to the harness", async () => {
    const firstHost = await startConversationHost();
    await firstHost.rpc.createSession({ sessionId, history });
    const host = await firstHost.restart();
    const snapshot = await host.getSnapshot({ sessionId });
    const { transcript } = snapshot;
    expect(describeEntries(transcript)).toEqual(["a", "", "re a", "b", "contextCompacted", "re b"]);
    expect(snapshot).toMatchObject({ sequence: 6, queue: [], session: { status: SessionStatus.IDLE } });
    expect(transcript.map(({ sequence, imported }) => imported && sequence)).toEqual([1, 2, 3, 4, 5, 6]);
    expect(new Set(transcript.map(({ turnId }) => turnId)).size).toBe(2);

    const [firstMessage, toolStep, , secondMessage, compaction] = transcript.map(({ entry }) => entry.value);
    expect([firstMessage, secondMessage, compaction]).toMatchObject([
      { sender: "ann", createTime: 5, state: MessageState.DELIVERED },
      { sender: "owner" },
      { lastEntrySequence: 3 },
    ]);
    expect(await readFile(host, firstMessage.content[1].part.value.id)).toEqual([1, 2, 3]);
    expect(await readFile(host, toolStep.results[0].files[0].id)).toEqual([4]);

    const frames = host.rpc.streamSessions({ sessions: [{ sessionId }] })[Symbol.asyncIterator]();
    const { events } = (await frames.next()).value;
    expect(foldEvents({ ...snapshot, transcript: [], sequence: 0 }, events).transcript).toEqual(transcript);

    expect(await getRefusal(host.send("a", { sessionId }))).toMatchObject({ reason: "message_conflict" });
    await host.send("c", { sessionId, replacesMessageId: "b" });
    const turn = await host.harness.next();
    expect(describeEntries(await Array.fromAsync(turn.history()))).toEqual(["a", "", "re a"]);
  });

  it("is imported once: a retry skips onInput, and a different history is a conflict", async () => {
    const onInput = vi.fn(({ content }) => ({
      content: [createTextPart(textOf({ content }).toUpperCase())],
    }));
    const host = await startConversationHost({ onInput });
    const createWithMetadata = (metadata) =>
      host.rpc.createSession({ sessionId, history: [createMessage("a", { metadata })] });
    await createWithMetadata({ x: "1", y: "2" });
    await createWithMetadata({ y: "2", x: "1" });
    await host.rpc.createSession({ sessionId });
    expect(onInput).toHaveBeenCalledOnce();
    expect(describeEntries((await host.getSnapshot({ sessionId })).transcript)).toEqual(["A"]);
    for (const call of [
      () => createWithMetadata({}),
      () => host.rpc.createSession({ sessionId: "s", history }),
    ])
      expect(await getRefusal(call())).toMatchObject({ reason: "session_conflict" });
  });

  it("is refused with the index of an invalid entry, and nothing is created", async () => {
    const onInput = ({ messageId }) => (messageId === "spam" ? { reject: "Spam." } : undefined);
    const host = await startConversationHost({ onInput });
    const createFileMessage = (file) => createMessage("b", { content: [createFilePart(file)] });
    const invalidRequest = "invalid_request";
    for (const [entry, reason, text] of [
      [{}, invalidRequest, "history[1] needs one of message, step"],
      [createMessage("a"), invalidRequest, 'history[1].message has the same id as an earlier message: "a"'],
      [createMessage(" "), invalidRequest, "history[1].message.content[0].text must not be blank"],
      [
        createMessage("b", { state: MessageState.QUEUED }),
        invalidRequest,
        "history[1].message.state must be unset",
      ],
      [{ ...createAnswer("x"), time: Number.NaN }, invalidRequest, "history[1].time must be a time"],
      [toEntry("step", {}), invalidRequest, "history[1].step.parts needs at least one part"],
      [
        toEntry("step", { parts: [toolCall] }),
        invalidRequest,
        'history[1].step has no result for the tool call "c"',
      ],
      [
        toEntry("step", { parts: [toolCall, toolCall] }),
        invalidRequest,
        "history[1].step has two tool calls",
      ],
      [
        toEntry("step", { parts: [toolCall], results: [{ callId: "d" }] }),
        invalidRequest,
        'has a result for "d"',
      ],
      [toEntry("contextCompacted", { lastEntrySequence: 9 }), invalidRequest, "has lastEntrySequence 9"],
      [createFileMessage({ mediaType: "image/png", id: "x" }), invalidRequest, "history[1]: The file"],
      [
        createFileMessage({ mediaType: "text/plain", data: Uint8Array.of(0xff) }),
        invalidRequest,
        "cannot be decoded as text",
      ],
      [
        createFileMessage({ ...image, mediaType: "audio/wav" }),
        "media_type_unsupported",
        "history[1]: Unsupported",
      ],
      [createMessage("spam"), "input_rejected", "history[1]: Spam."],
      [
        createMessage("b", { sender: "ann" }),
        "permission_denied",
        "history[1]: Importing a message of another",
      ],
    ]) {
      const call = host.as("bo").rpc.createSession({ sessionId, history: [createMessage("a"), entry] });
      expect(await getRefusal(call)).toMatchObject({ reason, errorMessage: expect.stringContaining(text) });
    }
    expect(await listSessionIds(host.as("bo"))).toEqual([]);
  });

  it.each([true, false])(
    "is accepted at the import limits, and refused above them (binary: %s)",
    async (useBinaryFormat) => {
      const host = await startConversationHost({
        limits: { maxImportEntries: 3000, maxImportBytes: 50_000 },
      });
      const { rpc } = host.as("owner", (options) =>
        createConnectTransport({ ...options, httpVersion: "1.1", useBinaryFormat }),
      );
      const createEntries = (length) =>
        Array.from({ length }, (_, index) => createMessage(`m${index}`, { createTime: 1.5 }));
      for (const [entries, text] of [
        [createEntries(3001), "maxImportEntries exceeded: 3001 entries"],
        [[createAnswer("x".repeat(50_001))], "maxImportBytes exceeded: 50001 bytes"],
      ]) {
        expect(await getRefusal(rpc.createSession({ sessionId, history: entries }))).toMatchObject({
          reason: "limit_exceeded",
          errorMessage: expect.stringContaining(text),
        });
      }
      await rpc.createSession({ sessionId, history: createEntries(3000) });
      expect((await host.getSnapshot({ sessionId })).sequence).toBe(3000);
    },
  );

  it("with a context message requires the context_messages feature", async () => {
    const host = await startHost({ harness: createMockHarness({ features: ["history_import"] }) });
    const call = host.rpc.createSession({ sessionId, history: [createMessage("a", { mode: Mode.CONTEXT })] });
    expect(await getRefusal(call)).toMatchObject({ missingFeatures: ["context_messages"] });
  });

  it("requires the history_import feature", async () => {
    const refusal = await getRefusal((await startHost()).rpc.createSession({ sessionId, history }));
    expect(refusal).toMatchObject({ reason: "feature_unsupported", missingFeatures: ["history_import"] });
  });
});

describe("forkFrom", () => {
  async function startWithSource(options) {
    const host = await startConversationHost(options);
    await completeExchange(host, "a", { content: [createTextPart("a"), createFilePart(image)] });
    await completeExchange(host, "b");
    return host;
  }

  it("copies every ended turn with its files and provider data, which persist if the source is deleted", async () => {
    const host = await startWithSource();
    await host.send("running");
    await (await host.harness.next()).deliver();
    const request = { sessionId, forkFrom: { sessionId: "s" } };
    await host.rpc.createSession(request);
    await host.rpc.deleteSession({ sessionId: "s" });
    await host.rpc.createSession(request);

    await host.send("c", { sessionId });
    const entries = await Array.fromAsync((await host.harness.next()).history());
    expect(describeEntries(entries)).toEqual(["a", "re a", "turnEnded", "b", "re b", "turnEnded"]);
    expect(entries[1].providerData).toBe("data a");
    expect(await readFile(host, entries[0].entry.value.content[1].part.value.id)).toEqual([1, 2, 3]);
  });

  it("ends before beforeMessageId, and keeps the senders for a caller who may only read", async () => {
    const host = await startWithSource({ authorize: ({ sender }) => (sender === "bo" ? ["read"] : []) });
    const request = { sessionId, forkFrom: { sessionId: "s", beforeMessageId: "b" } };
    expect(await getRefusal(host.as("eve").rpc.createSession(request))).toMatchObject({
      reason: "session_not_found",
    });
    await host.as("bo").rpc.createSession(request);
    const { transcript, session } = await host.as("bo").getSnapshot({ sessionId });
    expect(describeEntries(transcript)).toEqual(["a", "re a", "turnEnded"]);
    expect([session.owner, transcript[0].entry.value.sender]).toEqual(["bo", "owner"]);
  });

  it("is refused for an unknown message, with history, or above a limit, and nothing is created", async () => {
    const host = await startWithSource({ limits: { maxImportEntries: 5 } });
    const forkFrom = { sessionId: "s" };
    for (const [fields, reason] of [
      [{ forkFrom: { ...forkFrom, beforeMessageId: "unknown" } }, "message_not_found"],
      [{ forkFrom, history: [createMessage("a")] }, "invalid_request"],
      [{ forkFrom }, "limit_exceeded"],
    ])
      expect(await getRefusal(host.rpc.createSession({ sessionId, ...fields }))).toMatchObject({ reason });
    expect(await listSessionIds(host)).toEqual(["s"]);
  });
});

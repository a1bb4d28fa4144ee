import { matchesMediaType, type UserMessage } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectRefusal, expectThat } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";
import { createSampleFile, createSupportedFile, expectFile, getTestMediaTypes } from "./sample-files.js";

const needs = ["files"] as const;

/** Returns the id of the first file in a message. */
export function getFileId({ content }: UserMessage): string {
  return content.flatMap(({ part }) => (part.case === "file" ? [part.value.id] : []))[0] ?? "";
}

/** Asserts that `GetFile` returns the `expected` bytes. */
export async function expectFileBytes(
  host: TestHost,
  sessionId: string,
  fileId: string,
  expected: Uint8Array,
): Promise<void> {
  const { data } = await host.sessions.getFile({ sessionId, fileId });
  expectThat(
    Buffer.from(data).equals(expected),
    `the ${expected.length} bytes that were sent`,
    `${data.length} different bytes`,
  );
}

/** File attachments. */
export const fileCases: HostCase[] = [
  defineCase("file/bytes-come-back", { covers: ["FILE-1"], needs }, async ({ host, session }) => {
    await session.start();
    const file = { ...createSupportedFile(host) };
    // A host may refuse a text file that does not decode.
    file.data = matchesMediaType(["text/*", "application/json"], file.mediaType)
      ? new TextEncoder().encode('"é 東京 😀"\r\n')
      : Uint8Array.from({ length: 512 }, (_, index) => index % 256);
    const message = await session.send("A", { content: (text) => [text, file] });
    await expectFileBytes(host, session.id, getFileId(message.latest), file.data);
    await session.withdraw(message);
  }),

  defineCase(
    "file/ids-are-per-session",
    { covers: ["FILE-1", "CALL-8", "SESSION-3"], needs },
    async ({ host, session }) => {
      const [file, otherSession] = [createSupportedFile(host), await host.openSession()];
      const fileId = getFileId(
        (await session.runTurn({ content: (text) => [text, file] })).openingMessage.latest,
      );
      await expectRefusal(
        host.sessions.getFile({ sessionId: session.id, fileId: "no-such-file" }),
        "file_not_found",
      );
      await expectRefusal(host.sessions.getFile({ sessionId: otherSession.id, fileId }), "file_not_found");
      await expectRefusal(
        otherSession.send("A", { content: (text) => [text, { mediaType: file.mediaType, id: fileId }] }),
        "file_not_found",
      );
    },
  ),

  defineCase(
    "file/reused-by-id",
    { covers: ["FILE-1", "FILE-2"], needs },
    async ({ host, session, model }) => {
      await session.start();
      const file = createSupportedFile(host);
      const firstMessage = await session.send("A", { content: (text) => [text, file] });
      const fileReference = {
        mediaType: file.mediaType,
        name: file.name,
        id: getFileId(firstMessage.latest),
      };
      const secondMessage = await session.send("B", { content: (text) => [text, fileReference] });
      await session.withdraw(firstMessage);
      if (host.hasFeature("queue_editing"))
        await session.updateMessage(secondMessage, change.edit(secondMessage.text, "edited", fileReference));
      await session.runUntilIdle();
      expectFile(model.getFirstRequestWith(secondMessage), file);
    },
  ),

  defineCase("file/declared-types-are-accepted", { covers: ["FILE-1"], needs }, async ({ host, session }) => {
    await session.start();
    const supportedTypes = getTestMediaTypes(host).filter((type) =>
      matchesMediaType(host.capabilities.mediaTypes, type),
    );
    for (const [index, type] of supportedTypes.entries()) {
      const mediaType = index === 0 ? `${type.toUpperCase()}; charset=utf-8` : type;
      await session.withdraw(
        await session.send(`A${index}`, { content: () => [createSampleFile(mediaType)] }),
      );
    }
  }),

  defineCase(
    "file/other-types-are-refused",
    { covers: ["FILE-1", "CHANGE-4"], needs },
    async ({ host, session }) => {
      const mediaType = getTestMediaTypes(host).findLast(
        (type) => !matchesMediaType(host.capabilities.mediaTypes, type),
      );
      if (!mediaType) throw new SkipError("not_applicable", "The agent accepts every media type.");
      const createContent = (text: string) => [text, createSupportedFile(host), createSampleFile(mediaType)];
      await expectRefusal(session.send("A", { content: createContent }), "media_type_unsupported");
      await session.start();
      const queued = await session.send("Q");
      await session.expectNoChange(async () => {
        for (const mode of [
          "QUEUE",
          "STEER",
          ...(host.hasFeature("interrupt") ? (["INTERRUPT"] as const) : []),
        ] as const)
          await expectRefusal(session.send("A", { mode, content: createContent }), "media_type_unsupported");
        if (host.hasFeature("queue_editing"))
          await expectRefusal(
            session.updateMessage(queued, change.edit(...createContent("new"))),
            "media_type_unsupported",
          );
      });
    },
  ),

  defineCase(
    "file/other-bytes-conflict",
    { covers: ["ADMIT-3", "ADMIT-2"], needs },
    async ({ host, session }) => {
      await session.start();
      const file = createSupportedFile(host);
      const message = await session.send("A", { content: () => [file] });
      await session.expectNoChange(async () => {
        await session.submit(message);
        await expectRefusal(
          session.send("A", { content: () => [createSupportedFile(host)] }),
          "message_conflict",
        );
      });
    },
  ),

  defineCase(
    "file/reaches-the-model-by-every-road",
    { covers: ["FILE-2"], needs },
    async ({ host, session, model }) => {
      const files = Array.from({ length: 5 }, () => createSupportedFile(host));
      const createFileOptions = (index: number) => ({
        content: (text: string) => [text, ...files.slice(index, index + 1)],
      });
      const endedTurn = await session.runTurn(createFileOptions(0));
      await session.start();
      await session.send("H", createFileOptions(1));
      await session.updateQueue("HOLD");
      await session.send("Q", createFileOptions(2));
      await session.steer("S", createFileOptions(3));
      await session.steer("F", { ...createFileOptions(4), turn: endedTurn });
      await session.updateQueue("RELEASE");
      await session.runUntilIdle();
      for (const file of files) expectFile(model.exchanges.at(-1), file);
    },
  ),

  defineCase("file/alone-in-a-message", { covers: ["FILE-2"], needs }, async ({ host, session, model }) => {
    await session.start();
    const files = [createSupportedFile(host), createSupportedFile(host)] as const;
    const messages = [
      await session.steer("S", { content: () => [files[0]] }),
      await session.send("Q", { content: () => [files[1]] }),
    ];
    await session.runUntilIdle();
    session.expectDelivered(...messages);
    for (const file of files) expectFile(model.exchanges.at(-1), file);
  }),

  defineCase(
    "file/in-an-interrupt",
    { covers: ["FILE-2"], needs: [...needs, "interrupt"] },
    async ({ host, session, model }) => {
      await session.start();
      const file = createSupportedFile(host);
      const message = await session.interrupt("I", { content: (text) => [file, text] });
      await session.runUntilIdle();
      expectFile(model.getFirstRequestWith(message), file);
    },
  ),

  defineCase(
    "file/joins-a-turn",
    { covers: ["FILE-2", "STEER-2"], needs: [...needs, "native steering", "tools"] },
    async ({ host, session }) => {
      const file = createSupportedFile(host, true);
      const { tool } = await session.startTurnHeldInTool();
      const steer = await session.steer("S", { content: (text) => [text, file] });
      await tool.release();
      expectFile(await session.nextRequestWith(steer), file);
    },
  ),

  defineCase(
    "file/unsteerable-falls-back",
    { covers: ["FALLBACK-1", "FILE-2", "ORDER-4"], needs: [...needs, "steering"] },
    async ({ host, session, model }) => {
      const file = createSupportedFile(host, false);
      await session.start();
      const [firstMessage, secondMessage] = [
        await session.steer("S1", { content: (text) => [text, file] }),
        await session.steer("S2"),
      ];
      expectMessage(firstMessage.ack, { state: "QUEUED", fallbackReason: "content_unsteerable" });
      await session.runUntilIdle();
      session.expectTurns([firstMessage, secondMessage]);
      expectFile(model.getFirstRequestWith(firstMessage), file);
    },
  ),

  defineCase(
    "file/edit-makes-a-steer-unsteerable",
    { covers: ["CHANGE-4"], needs: [...needs, "queue_editing", "steering", "request receipts"] },
    async ({ host, session }) => {
      const file = createSupportedFile(host, false);
      await session.startTurnHeldInRequest();
      const steer = await session.steer("S");
      const edited = await session.updateMessage(steer, change.edit(steer.text, file));
      expectMessage(edited, { state: "QUEUED", fallbackReason: "content_unsteerable", revision: 2 });
      expectEqual(edited.content.length, 2, "the number of parts");
    },
  ),
];

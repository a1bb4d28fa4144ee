import type { Limits } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { describeError } from "../kit/describe.js";
import { expectCode, expectEqual, expectRefusal, expectThat, getRefusalDetail } from "../kit/expect.js";
import type { TestHost } from "../kit/host.js";
import type { TestSession } from "../kit/session.js";
import { change } from "../kit/session-client.js";
import { SkipError } from "../kit/skip.js";
import type { SendOptions } from "../kit/test-message.js";
import { getTextParts } from "../kit/tokens.js";
import { createSupportedFile } from "./sample-files.js";

const covers = ["LIMIT-1"];
const maxTestableBytes = 64 * 1024 * 1024;

function getLimitOrSkip(
  { capabilities }: TestHost,
  name: Exclude<keyof Limits, `$${string}`>,
  maxTestable: number,
): number {
  const limit = capabilities.limits?.[name];
  if (!limit) throw new SkipError("not_applicable", `The agent doesn't declare the limit ${name}.`);
  if (limit > maxTestable)
    throw new SkipError(
      "not_run",
      `The limit ${name} is ${limit}, above the suite's maximum of ${maxTestable}.`,
    );
  return limit;
}

/**
 * Returns text of `byteCount` UTF-8 bytes. It uses two-byte characters, to detect hosts that count
 * characters.
 */
function createTextOfSize(byteCount: number): string {
  return "é".repeat(byteCount >> 1) + "a".repeat(byteCount % 2);
}

async function expectLimitExceeded(call: Promise<unknown>): Promise<void> {
  const error = await expectCode(call, "resource_exhausted");
  expectThat(
    (getRefusalDetail(error)?.reason ?? "limit_exceeded") === "limit_exceeded",
    "limit_exceeded",
    describeError(error),
  );
}

/**
 * Checks that a message of size `limit + 1` is refused in a send, a steer and an edit, and that size `limit`
 * is accepted. The message never reaches the model.
 */
async function checkLimit(
  host: TestHost,
  session: TestSession,
  limit: number,
  createOptions: (size: number) => SendOptions,
): Promise<void> {
  const oversizedOptions = createOptions(limit + 1);
  await expectLimitExceeded(session.send("A", oversizedOptions));
  await session.start();
  const smallMessage = await session.send("Q");
  await session.expectNoChange(async () => {
    await expectLimitExceeded(session.steer("A", oversizedOptions));
    if (oversizedOptions.content && host.hasFeature("queue_editing"))
      await expectLimitExceeded(
        session.updateMessage(smallMessage, change.edit(...oversizedOptions.content(""))),
      );
  });
  await session.withdraw(await session.send("A", createOptions(limit)));
}

/** Declared limits. */
export const limitCases: HostCase[] = [
  defineCase("limit/text", { covers }, async ({ host, session }) => {
    const createContentFactory = (size: number) => () =>
      host.capabilities.limits?.maxParts === 1 ? [createTextOfSize(size)] : ["a", createTextOfSize(size - 1)];
    await checkLimit(host, session, getLimitOrSkip(host, "maxTextBytes", maxTestableBytes), (size) => ({
      content: createContentFactory(size),
    }));
  }),

  defineCase("limit/parts", { covers }, async ({ host, session }) => {
    await checkLimit(host, session, getLimitOrSkip(host, "maxParts", 100_000), (size) => ({
      content: () => Array(size).fill("a"),
    }));
  }),

  defineCase("limit/files", { covers, needs: ["files"], slow: true }, async ({ host, session }) => {
    const createFiles = (size: number) =>
      [1, size - 1].map((length) => ({
        ...createSupportedFile(host),
        data: new Uint8Array(length).fill(97),
      }));
    await checkLimit(host, session, getLimitOrSkip(host, "maxFileBytes", maxTestableBytes), (size) => ({
      content: () => createFiles(size),
    }));
  }),

  defineCase("limit/message-metadata", { covers }, async ({ host, session }) => {
    await checkLimit(host, session, getLimitOrSkip(host, "maxMetadataBytes", maxTestableBytes), (size) => ({
      metadata: { é: "a", b: createTextOfSize(size - 4) },
    }));
  }),

  defineCase("limit/session-metadata", { covers, live: true }, async ({ host }) => {
    const limit = getLimitOrSkip(host, "maxMetadataBytes", maxTestableBytes);
    const [id, metadata, oversizedMetadata] = [
      host.generateSessionId(),
      { k: createTextOfSize(limit - 1) },
      { k: createTextOfSize(limit) },
    ];
    await expectLimitExceeded(host.openSession({ id, metadata: oversizedMetadata }));
    expectEqual(
      (await host.openSession({ id, metadata })).created.metadata.k?.length,
      metadata.k.length,
      "the length of the metadata value",
    );
    if (host.hasFeature("session_management"))
      await expectLimitExceeded(host.sessions.updateSession({ sessionId: id, metadata: oversizedMetadata }));
  }),

  defineCase(
    "limit/sessions-per-stream",
    { covers: [...covers, "STREAM-5"], live: true },
    async ({ host }) => {
      const limit = getLimitOrSkip(host, "maxSessionsPerStream", 100_000);
      const sessions = Array.from({ length: limit + 1 }, () => ({ sessionId: host.generateSessionId() }));
      await expectLimitExceeded(host.openSessionsStream(...sessions).waitForEnd());
      expectEqual(
        (await host.openSessionsStream(...sessions.slice(1)).waitForEnd()).frames.length,
        limit,
        "the number of frames",
      );
    },
  ),

  defineCase("limit/queue-bytes", { covers, slow: true }, async ({ host, session }) => {
    const limit = getLimitOrSkip(host, "maxQueueBytes", maxTestableBytes);
    const { maxTextBytes = 0, maxQueueDepth = 0 } = host.capabilities.limits ?? {};
    const size = maxTextBytes || limit;
    if (maxQueueDepth && size * (maxQueueDepth - 3) < limit)
      throw new SkipError(
        "not_applicable",
        "maxTextBytes and maxQueueDepth are reached before maxQueueBytes.",
      );
    await session.start();
    const takenText = (await session.takeSnapshot()).queue.flatMap(getTextParts).join("");
    session.log.unsubscribe();
    // Fill the queue to one byte below the limit.
    for (
      let remainingBytes = limit - Buffer.byteLength(takenText) - 1;
      remainingBytes > 0;
      remainingBytes -= size
    )
      await session.send(`Q${remainingBytes}`, {
        content: () => [createTextOfSize(Math.min(size, remainingBytes))],
      });

    await expectLimitExceeded(session.send("A", { content: () => ["a"], metadata: { k: "" } }));
    const lastMessage = await session.send("A", { content: () => ["a"] });
    await expectLimitExceeded(session.steer("B", { content: () => ["b"] }));
    if (host.hasFeature("queue_editing"))
      await expectLimitExceeded(session.updateMessage(lastMessage, change.edit("aa")));
    await session.submit(lastMessage);
    await session.withdraw(lastMessage);
    await session.send("B", { content: () => ["b"] });
    await session.updateQueue("CLEAR");
  }),

  defineCase(
    "limit/queue-depth",
    { covers: [...covers, "ADMIT-2"], slow: true },
    async ({ host, session }) => {
      const limit = getLimitOrSkip(host, "maxQueueDepth", 10_000);
      const endedTurn = await session.runTurn();
      const turn = await session.start();
      const failed = await session.steer("F", { turn: endedTurn, fallback: "FAIL" });
      const queued = await session.send("Q");
      const depth = (await session.takeSnapshot()).queue.length;
      // Checking the invariants after each event would be too slow for a deep queue.
      session.log.unsubscribe();
      for (let queuedCount = depth; queuedCount < limit; queuedCount += 20)
        await Promise.all(
          Array.from({ length: Math.min(20, limit - queuedCount) }, (_, index) =>
            session.send(`Q${queuedCount + index}`),
          ),
        );

      for (const mode of ["QUEUE", "STEER"] as const)
        await expectRefusal(session.send("X", { mode }), "queue_full");
      await session.submit(queued);
      if (host.hasFeature("queue_editing")) await session.updateMessage(queued, change.edit("new"));
      expectEqual(
        (await session.takeSnapshot()).queue.length,
        limit,
        "the queue length, with no message evicted",
      );
      await session.withdraw(failed);
      await session.send("X");
      await session.stop(turn);
      await expectRefusal(session.send("Y"), "queue_full");
      expectThat((await session.updateQueue("CLEAR")).length >= limit - 1, "a full queue to be cleared");
    },
  ),
];

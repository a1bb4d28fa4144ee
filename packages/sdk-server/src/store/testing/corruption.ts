import { Code } from "@connectrpc/connect";
import { describe, expect, it } from "vitest";
import { createMockHarness } from "../../testing/mock-harness.js";
import { createTemporaryDirectory } from "../../testing/temporary-directory.js";
import { createTextPart, getRefusal, startHost } from "../../testing/test-host.js";
import { openSqliteStore } from "../sqlite-store.js";
import { importSqlite } from "../transfer/sqlite.js";

/**
 * Defines the tests of a SQL store with one corrupt session. `createDatabase` returns `openStore()`,
 * `exportStore(write, options)` and `query(sql, ...values)`, which returns rows as objects.
 */
export function defineCorruptionTests(createDatabase) {
  const invalidBytes = Buffer.alloc(40, 0xff);
  const updateHeadSql = "UPDATE sessions SET record = $1 WHERE id = 'bad'";

  /** Stores "s", "bad" and "last", each with a running turn, corrupts "bad", and restarts the host. */
  async function startWithCorruptSession(sql, bytes) {
    const database = await createDatabase();
    const firstHost = await startHost({ store: await database.openStore() });
    for (const sessionId of ["s", "bad", "last"]) {
      await firstHost.rpc.createSession({ sessionId });
      await firstHost.send(`${sessionId}-message`, {
        sessionId,
        content: [createTextPart("x".repeat(600_000))],
      });
      await firstHost.harness.next();
    }
    await firstHost.close();
    await database.query(sql, bytes);
    const erasedSessionIds = [];
    const harness = {
      ...createMockHarness(),
      forget: async ({ sessionId }) => erasedSessionIds.push(sessionId),
    };
    return {
      database,
      erasedSessionIds,
      host: await startHost({ store: await database.openStore(), harness }),
    };
  }

  describe.each([
    ["an undecodable head", updateHeadSql, invalidBytes, ["last", "s"]],
    ["an empty head", updateHeadSql, Buffer.alloc(0), ["last", "s"]],
    [
      "an undecodable message",
      "UPDATE messages SET record = $1 WHERE id = 'bad-message'",
      invalidBytes,
      ["last", "bad", "s"],
    ],
  ])("a session with %s", (_, sql, bytes, listedIds) => {
    it("is reported to its owner, while other sessions are resumed, listed and streamed", async () => {
      const { host } = await startWithCorruptSession(sql, bytes);
      const resumedTurns = [await host.harness.next(), await host.harness.next()];
      expect(resumedTurns.map(({ sessionId }) => sessionId).sort()).toEqual(["last", "s"]);

      const expectedRefusal = {
        code: Code.DataLoss,
        reason: "data_corrupt",
        errorMessage: expect.stringContaining("is corrupt"),
      };
      expect(await getRefusal(host.getSnapshot({ sessionId: "bad" }))).toMatchObject(expectedRefusal);
      expect(await getRefusal(host.rpc.createSession({ sessionId: "bad" }))).toMatchObject(expectedRefusal);
      expect(host.logs).toContainEqual(
        expect.objectContaining({ sessionId: "bad", error: expectedRefusal.errorMessage }),
      );

      const pagedIds = [];
      for (let pageToken; pageToken !== "";) {
        const page = await host.rpc.listSessions({ pageSize: 1, pageToken });
        pagedIds.push(...page.sessions.map(({ id }) => id));
        pageToken = page.nextPageToken;
      }
      expect(pagedIds).toEqual(listedIds);

      const controller = new AbortController();
      const { signal } = controller;
      const summaries = host.rpc.watchSessions({}, { signal })[Symbol.asyncIterator]();
      expect((await summaries.next()).value.sessions.map(({ id }) => id)).toEqual(listedIds);
      const sessions = [{ sessionId: "bad" }, { sessionId: "s" }];
      const frames = host.rpc.streamSessions({ sessions }, { signal })[Symbol.asyncIterator]();
      expect((await frames.next()).value.error).toMatchObject({ code: "data_loss", reason: "data_corrupt" });
      expect((await frames.next()).value.sessionId).toBe("s");
      controller.abort();
      expect((await fetch(`${host.url}/readyz`)).status).toBe(200);
    });

    it("is omitted from an export, from which the other sessions can be imported", async () => {
      const { database } = await startWithCorruptSession(sql, bytes);
      const [chunks, omittedKeys] = [[], []];
      const onCorruptSession = (key) => omittedKeys.push(key);
      expect(await database.exportStore(async (chunk) => chunks.push(chunk), { onCorruptSession })).toBe(2);
      expect(omittedKeys).toEqual([{ tenant: "", sessionId: "bad" }]);

      const path = `${createTemporaryDirectory()}/midturn.db`;
      expect(await importSqlite(path, ReadableStream.from(chunks))).toBe(2);
      expect(await (await startHost({ store: openSqliteStore(path) })).describeQueue()).toEqual([
        "s-message PROCESSING",
      ]);
    });

    it("can be deleted by its owner only, with its content and its harness state", async () => {
      const { host, database, erasedSessionIds } = await startWithCorruptSession(sql, bytes);
      const request = { sessionId: "bad" };
      expect(await getRefusal(host.as("guest").rpc.deleteSession(request))).toMatchObject({
        reason: "session_not_found",
      });
      await host.rpc.deleteSession(request);
      expect(await getRefusal(host.getSnapshot(request))).toMatchObject({ reason: "session_deleted" });
      expect(await database.query("SELECT id FROM messages ORDER BY id")).toEqual([
        { id: "last-message" },
        { id: "s-message" },
      ]);
      expect(erasedSessionIds).toContain("bad");
    });
  });
}

import { cpSync } from "node:fs";
import { join } from "node:path";
import { exportSqlite, importSqlite, openSqliteStore } from "@midturn/sdk-server";
import { expect, it } from "vitest";
import { createTemporaryDirectory } from "../../packages/sdk-server/src/testing/temporary-directory.js";
import { getRefusal, startHost } from "../../packages/sdk-server/src/testing/test-host.js";
import { copyFixture } from "../fixtures/format-1/expect-intact.js";
import { expectStaleIdsRefused, openApproval, readFirstFrame } from "./testing/scenario.js";

const getDatabasePath = (directory) => join(directory, "midturn.db");
const startSqliteHost = (directory, options?) =>
  startHost({ store: openSqliteStore(getDatabasePath(directory)), ...options });

const backupMethods = {
  "a copied directory": (source, target) => cpSync(source, target, { recursive: true }),
  async "an export"(source, target) {
    const chunks = [];
    await exportSqlite(getDatabasePath(source), async (bytes) => chunks.push(Buffer.from(bytes)));
    await importSqlite(getDatabasePath(target), ReadableStream.from(chunks));
  },
};

it.each(Object.entries(backupMethods))(
  "refuses ids and cursors that are newer than %s",
  async (_, backUp) => {
    const [originalDirectory, backupDirectory] = [createTemporaryDirectory(), createTemporaryDirectory()];
    const firstHost = await startSqliteHost(originalDirectory);
    await firstHost.rpc.updateSession({ sessionId: "s", metadata: { title: "Backed up" } });
    const { cursor: backedUpCursor } = await firstHost.getSnapshot();
    await firstHost.close();
    await backUp(originalDirectory, backupDirectory);

    const staleState = await openApproval(await startSqliteHost(originalDirectory), "list_files");
    const restoredHost = await startSqliteHost(backupDirectory);
    await expectStaleIdsRefused(restoredHost, staleState, await openApproval(restoredHost, "drop_database"));
    expect((await readFirstFrame(restoredHost, backedUpCursor)).events[0].sequence).toBe(2);
  },
);

it("continues a ListSessions page token after an import that changes positions", async () => {
  const [originalDirectory, target] = [createTemporaryDirectory(), createTemporaryDirectory()];
  const source = await startSqliteHost(originalDirectory);
  for (const sessionId of ["a", "b", "c"]) await source.rpc.createSession({ sessionId });
  const { nextPageToken: pageToken } = await source.rpc.listSessions({ pageSize: 2 });
  await source.close();
  const store = openSqliteStore(getDatabasePath(target));
  const otherTenantHost = await startHost({
    store,
    authenticate: () => ({ sender: "other", tenant: "other" }),
  });
  await otherTenantHost.rpc.createSession({ sessionId: "t" });
  await otherTenantHost.close();
  await backupMethods["an export"](originalDirectory, target);

  const { sessions } = await (await startSqliteHost(target)).rpc.listSessions({ pageToken });
  expect(sessions.map(({ id }) => id)).toEqual(["a", "s"]);
});

it("accepts a format 1 cursor or page token only for an event that format 1 stored", async () => {
  const host = await startSqliteHost(copyFixture(createTemporaryDirectory()));
  const { rpc } = host.as("ann");
  const sessionId = "stopped";
  const { cursor, sequence } = await rpc.getSession({ sessionId });
  const [logId] = cursor.split(".");
  expect(cursor).toBe(`${logId}.${sequence}`);
  await rpc.updateSession({ sessionId, metadata: { title: "After the upgrade" } });

  const getFrame = async (cursor) =>
    (
      await rpc
        .streamSessions({ sessions: [{ sessionId, cursor }] })
        [Symbol.asyncIterator]()
        .next()
    ).value;
  expect((await getFrame(cursor)).events).toMatchObject([{ sequence: sequence + 1 }]);
  expect((await getFrame(`${logId}.${sequence + 1}`)).error?.reason).toBe("cursor_expired");

  const getPage = (lastSequence) =>
    rpc.getSession({ sessionId, pageToken: `${logId}.${lastSequence}.0.${lastSequence}` });
  expect((await getPage(sequence)).transcript).not.toEqual([]);
  expect((await getRefusal(getPage(sequence + 1))).reason).toBe("cursor_expired");
});

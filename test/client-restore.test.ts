import { cpSync, mkdirSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { textOf } from "@midturn/sdk-client";
import { openSqliteStore } from "@midturn/sdk-server";
import { expect, onTestFinished, test } from "vitest";
import {
  collectItems,
  createFixture,
  getIds,
  recordSnapshots,
  waitUntil,
} from "../packages/sdk-client/src/testing/fixture.js";
import { failConnection } from "../packages/sdk-client/src/testing/network.js";

const READ_METHODS = ["GetSession", "StreamSessions", "WatchSessions"];

/** Creates a fixture whose client keeps running while its host's SQLite directory is backed up and restored. */
async function createRestoreFixture(clientOptions) {
  const root = mkdtempSync(join(tmpdir(), "midturn-client-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const [dataDirectory, backupDirectory] = [join(root, "data"), join(root, "backup")];
  const openStore = () => openSqliteStore(join(dataDirectory, "midturn.db"));
  mkdirSync(dataDirectory);
  const originalFixture = await createFixture({ store: openStore(), client: clientOptions });
  const port = Number(new URL(originalFixture.server.url).port);
  let host = originalFixture;

  /** Calls `whileStopped` between stopping the host and starting a new one, whose fixture it returns. */
  async function restartHost(whileStopped) {
    await host.server.close();
    whileStopped();
    host = await createFixture({ store: openStore(), port });
    return host;
  }
  const setReadFault = (fault) => READ_METHODS.map((name) => originalFixture.network.intercept(name, fault));
  return {
    ...originalFixture,
    backUp: () => restartHost(() => cpSync(dataDirectory, backupDirectory, { recursive: true })),
    /** Restores the backup. The client's views stay disconnected until `reconnect`. */
    restore() {
      setReadFault(failConnection);
      return restartHost(() => {
        rmSync(dataDirectory, { recursive: true });
        cpSync(backupDirectory, dataDirectory, { recursive: true });
      });
    },
    reconnect: () => setReadFault(undefined),
  };
}

async function requestApproval(host, name) {
  const { turn } = await host.startHeldTurn();
  await turn.emit({ type: "toolCall", id: "call", name, arguments: "{}" });
  turn.approve("call").catch(() => {});
}

test("the view replaces an approval that a restore removed", async () => {
  const { session, backUp, restore, reconnect } = await createRestoreFixture();
  await requestApproval(await backUp(), "list_files");
  const view = recordSnapshots(session.view);
  const staleSnapshot = await view.waitForSnapshot(({ approvals }) => approvals.length === 1);
  await requestApproval(await restore(), "drop_database");
  reconnect();

  const currentSnapshot = await view.waitForSnapshot(
    ({ approvals }) => approvals[0]?.call.name === "drop_database",
  );
  expect(currentSnapshot.loadCount).toBe(staleSnapshot.loadCount + 1);
  expect(view.history.findLast(({ loadCount }) => loadCount === staleSnapshot.loadCount).approvals).toEqual(
    [],
  );
  await expect(session.answerApproval(staleSnapshot.approvals[0].id, true)).rejects.toMatchObject({
    kind: "refused",
  });
});

test("pending promises for messages that a restore removed reject with message_not_found", async () => {
  const { session, backUp, restore, reconnect } = await createRestoreFixture();
  const run = await (await backUp()).startHeldTurn();
  await run.emitText("Lost");
  const queued = session.send("next", { mode: "queue" });
  await queued.acknowledged();
  const reader = collectItems(session.message("work").text());
  const results = [
    reader.done,
    ...[queued.delivered(), queued.answer()].map((promise) => promise.catch((error) => error)),
  ];
  await waitUntil(() => expect(reader.items).toEqual(["Lost"]));
  await restore();
  reconnect();
  for (const error of await Promise.all(results))
    expect(error).toMatchObject({ reason: "message_not_found" });
  expect(session.view.getSnapshot()).toMatchObject({ queue: [], outbox: [], transcript: [] });
});

test.for(["its own turn", "a turn that the restore removes"])(
  "answer() and text() discard text that a restore removed from %s",
  async (turnKind) => {
    const { session, startHeldTurn, backUp, restore, reconnect } = await createRestoreFixture();
    await startHeldTurn();
    const message =
      turnKind === "its own turn" ? session.message("work") : session.send("next", { mode: "queue" });
    await message.acknowledged();
    async function waitForMessageRun(host) {
      if (message.id !== "work") await (await host.waitForRun()).completeTurn("First");
      const run = await host.waitForRun();
      await run.startStep();
      return run;
    }
    const lostRun = await waitForMessageRun(await backUp());
    for (const digit of "0123456789") await lostRun.emitText(digit);
    let displayedText = "";
    const onDiscard = (text) => (displayedText = displayedText.slice(0, -text.length));
    const answer = message.answer();
    const readTextPromise = (async () => {
      for await (const text of message.text({ onDiscard })) displayedText += text;
    })();
    await waitUntil(() => expect(displayedText).toBe("0123456789"));

    const run = await waitForMessageRun(await restore());
    await run.emitText("True");
    reconnect();
    await waitUntil(() => expect(displayedText).toBe("True"));
    await run.emitText(" answer");
    run.finish();
    await readTextPromise;
    expect([await answer, displayedText]).toEqual(["True answer", "True answer"]);
  },
);

test("a handle changes a message whose revision a restore decreased", async () => {
  const { session, startHeldTurn, backUp, restore } = await createRestoreFixture();
  await startHeldTurn();
  const message = session.send("first", { mode: "queue" });
  await message.acknowledged();
  await backUp();
  await session.updateQueue("hold");
  await message.edit("lost");
  await restore();
  expect(textOf(await message.get())).toBe("first");
  expect(textOf(await message.edit("second"))).toBe("second");
});

test("a restore removes sessions from the list, and clears their views", async () => {
  const { client, backUp, restore, reconnect } = await createRestoreFixture();
  await backUp();
  const session = await client.createSession({ id: "lost" });
  await session.send("hi").acknowledged();
  const [list, view] = [recordSnapshots(client.sessionList), recordSnapshots(session.view)];
  await Promise.all([list.waitUntilLive(), view.waitUntilLive()]);
  await restore();
  reconnect();
  expect(getIds((await list.waitForSnapshot(({ sessions }) => sessions.length === 1)).sessions)).toEqual([
    "s",
  ]);
  expect(await view.waitForSnapshot(({ connection }) => connection === "failed")).toMatchObject({
    error: { reason: "session_not_found" },
    turn: undefined,
    queue: [],
  });
});

test("loadOlder() with a page token from before a restore loads the current history", async () => {
  const { session, backUp, restore, reconnect } = await createRestoreFixture({ pageSize: 2 });
  async function runTurn(host, text) {
    const answer = host.other.send(text).answer();
    await (await host.waitForRun()).completeTurn(text);
    await answer;
  }
  await runTurn(await backUp(), "lost");
  const view = recordSnapshots(session.view);
  await view.waitUntilLive();
  view.stop();
  await view.waitForSnapshot(({ connection }) => connection === "idle");
  await runTurn(await restore(), "current");
  reconnect();
  await session.view.loadOlder();
  const { transcript, hasOlder } = session.view.getSnapshot();
  expect([hasOlder, ...transcript.slice(0, 2).map(({ entry }) => textOf(entry.value))]).toEqual([
    false,
    "current",
    "current",
  ]);
});

import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { DatabaseSync } from "node:sqlite";
import { openSqliteStore } from "@midturn/sdk-server";
import { expect, it, onTestFinished, vi } from "vitest";
import { copyFixture, expectFixtureIntact, getFixturePath } from "./fixtures/format-1/expect-intact.js";
import { createTemporaryDirectory, runMidturn } from "./testing/serve.js";

vi.setConfig({ testTimeout: 120_000 });

function createWorkspace() {
  const cwd = createTemporaryDirectory();
  return {
    resolvePath: (name) => join(cwd, name),
    run: (args, env) => runMidturn(args, { cwd, env }).exited,
  };
}

it("transfers all sessions of a data directory through a file with mode 0600", async () => {
  const { resolvePath, run } = createWorkspace();
  copyFixture(resolvePath(".midturn"));
  expect(await run(["export", "backup"])).toEqual({ code: 0, stdout: "", stderr: "Exported 10 sessions.\n" });
  expect(statSync(resolvePath("backup")).mode & 0o777).toBe(0o600);

  // An explicit --data takes precedence over MIDTURN_DATABASE_URL.
  const imported = await run(["import", "backup", "--data", "new"], { MIDTURN_DATABASE_URL: "unused" });
  expect(imported).toEqual({ code: 0, stdout: "", stderr: "Imported 10 sessions.\n" });
  await expectFixtureIntact(openSqliteStore(resolvePath("new/midturn.db")));
});

it.each([
  [["export", "out", "--data", "typo"], "There is no database at typo/midturn.db."],
  [["export", "notes"], "notes already exists. Remove it, or pass another file name."],
  [
    ["export", "out", "--data", ".midturn", "--database-url", "x"],
    "Pass either --data or --database-url, not both.",
  ],
  [["import", "missing"], "The import failed: ENOENT: no such file or directory, open 'missing'"],
  [["import", "notes"], "The file is not a Midturn export. Nothing was imported."],
  [["import", "whole"], 'The session "empty" already exists in this store. Nothing was imported.'],
])("rejects %j with a one-line error, and creates no files", async (args, line) => {
  const { resolvePath, run } = createWorkspace();
  copyFixture(resolvePath(".midturn"));
  writeFileSync(resolvePath("notes"), "Dear diary");
  writeFileSync(resolvePath("whole"), readFileSync(getFixturePath("sessions.export")));

  expect(await run(args)).toEqual({ code: 1, stdout: "", stderr: `midturn: ${line}\n` });
  expect(readdirSync(resolvePath("."))).toEqual([".midturn", "notes", "whole"]);
  expect(readFileSync(resolvePath("notes"), "utf8")).toBe("Dear diary");
});

it("exports from a data directory that a host has locked, but does not import into it", async () => {
  const { resolvePath, run } = createWorkspace();
  const store = openSqliteStore(join(copyFixture(resolvePath(".midturn")), "midturn.db"));
  onTestFinished(() => store.close());
  expect(await run(["export", "backup"])).toMatchObject({ code: 0 });
  expect(existsSync(resolvePath("backup"))).toBe(true);
  expect(await run(["import", "backup"])).toMatchObject({
    code: 1,
    stderr: expect.stringContaining("locked by another host"),
  });
});

it("exports the other sessions if one is corrupt, names it, and exits with 1", async () => {
  const { resolvePath, run } = createWorkspace();
  const database = new DatabaseSync(join(copyFixture(resolvePath(".midturn")), "midturn.db"));
  database.exec("UPDATE sessions SET record = x'ffffffffffffffffffffffff' WHERE id = 'empty'");
  database.close();
  expect(await run(["export", "backup"])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(
      /^midturn: Omitted the corrupt session "empty": .+\nExported 9 sessions.\n$/,
    ),
  });
  expect(await run(["import", "backup", "--data", "new"])).toMatchObject({
    stderr: "Imported 9 sessions.\n",
  });
});

import { execFileSync } from "node:child_process";
import { certifyHost } from "@midturn/conformance";
import { expect, it, onTestFinished } from "vitest";
import { createHarnessTarget } from "../packages/cli/src/certify/harness-target.js";
import { harnessSetups } from "../packages/cli/src/certify/harnesses.js";
import { startPostgres } from "../packages/sdk-server/src/testing/postgres.js";

it("passes the whole conformance suite on PostgreSQL", { timeout: 1_800_000 }, async () => {
  const postgres = await startPostgres();
  onTestFinished(() => postgres.stop());
  const firstDatabaseUrl = await postgres.createDatabase();
  const databaseUrlsByDirectory = new Map();

  // The suite requests a separate host, or simulates data loss, with a new data directory.
  function getDatabaseUrl(dataDirectory) {
    if (!databaseUrlsByDirectory.has(dataDirectory)) {
      const url = `${firstDatabaseUrl}_${databaseUrlsByDirectory.size}`;
      execFileSync("psql", [
        "--no-psqlrc",
        firstDatabaseUrl,
        "-c",
        `CREATE DATABASE ${url.split("/").at(-1)}`,
      ]);
      databaseUrlsByDirectory.set(dataDirectory, url);
    }
    return databaseUrlsByDirectory.get(dataDirectory);
  }

  const target = createHarnessTarget("loop", harnessSetups.loop, "chat");
  const result = await certifyHost({
    ...target,
    timeoutMs: 60_000,
    command(environment) {
      const { command, env } = target.command(environment);
      const url = getDatabaseUrl(environment.MIDTURN_DATA);
      // Each crash case waits for the dead host's lease to expire.
      return { command: [...command, "--database-url", url, "--lease-ms", "2000"], env };
    },
  });

  // An agent in a config file has no tool that can request a turn.
  const failedCases = result.cases.filter(
    ({ id, outcome }) => outcome === "failed" || (outcome === "not_run" && !id.startsWith("agent-turn/")),
  );
  expect(failedCases.map(({ id, failure, reason }) => ({ id, failure, reason }))).toEqual([]);
  expect(result.error).toBeUndefined();
  expect(result.levels).toContainEqual({ level: "full", status: "certified" });
});

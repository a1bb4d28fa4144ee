// Runs the same workloads on SQLite and on PostgreSQL with one and two hosts, in interleaved rounds.
import { startPostgres } from "../../packages/sdk-server/src/testing/postgres.js";
import { startHost } from "../fixtures/host.js";
import { createRange } from "../fixtures/measure.js";
import { describeMachine, formatNumber, formatTable } from "../shared/report.js";
import { computeMedian } from "../shared/stats.js";
import { workloads } from "./workloads.js";

const rounds = 3;
const postgres = await startPostgres();
try {
  const [singleHostDatabase, sharedDatabase] = [
    await postgres.createDatabase(),
    await postgres.createDatabase(),
  ];
  const [{ server_version: version }] = await postgres.query(singleHostDatabase, "SHOW server_version");
  const setups = {
    SQLite: [await startHost()],
    "PostgreSQL, one host": [await startHost({ location: singleHostDatabase })],
    "PostgreSQL, two hosts": [
      await startHost({ location: sharedDatabase }),
      await startHost({ location: sharedDatabase }),
    ],
  };

  const rows = [];
  for (const [label, workload] of Object.entries(workloads)) {
    const results = Object.values(setups).map((hosts) => ({
      urls: hosts.map(({ url }) => url),
      samples: [],
    }));
    for (const _ of createRange(rounds + 1))
      for (const { urls, samples } of results) samples.push(await workload(urls));
    // Discard the warm-up round.
    rows.push([label, ...results.map(({ samples }) => formatNumber(computeMedian(samples.slice(1))))]);
  }
  for (const host of Object.values(setups).flat()) await host.stop();
  console.log(`${describeMachine()}, PostgreSQL ${version}`);
  console.log(formatTable([["", ...Object.keys(setups)], ...rows]));
} finally {
  await postgres.stop();
}

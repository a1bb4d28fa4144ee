import { expect, it } from "vitest";
import { runFaults } from "./fault-run.js";
import { plans } from "./plans.js";
import { computeTotals } from "./report.js";

it.for(["sqlite", "postgres"])(
  "has no breach in the short fault run on %s",
  { timeout: 900_000 },
  async (store, { signal }) => {
    const plan = plans.short[store];
    const { record, injectedFaults, breaches } = await runFaults({ store, plan, seed: "short", signal });
    expect(breaches).toEqual([]);

    const names = new Set(injectedFaults.filter(({ outcome }) => outcome).map(({ name }) => name));
    expect(names).toEqual(new Set(Object.keys(plan[0].faults)));
    const totals = computeTotals(record);
    for (const name of [
      "steps abandoned",
      "tool runs",
      "turns opened by a burst",
      "context messages",
      "rewinds",
      "input requests answered",
      "requests to the alternative model",
      "cursors kept by restores",
      "cursors expired by restores",
    ])
      expect(totals[name], name).toBeGreaterThan(0);
  },
);

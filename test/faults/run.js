// The entry point of `npm run faults`. See docs/fault-run.md.
import { randomInt } from "node:crypto";
import { appendFileSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { runFaults } from "./fault-run.js";
import { plans } from "./plans.js";
import { formatReport } from "./report.js";

function parsePositiveNumber(text) {
  if (!(Number(text) > 0)) throw new InvalidArgumentError("Expected a number greater than 0.");
  return Number(text);
}

const { store, form, disk, seed, minutes } = new Command("faults")
  .addOption(new Option("--store <name>", "default: both").choices(Object.keys(plans.long)))
  .addOption(new Option("--form <name>").choices(Object.keys(plans)).default("long"))
  .addOption(new Option("--disk <kind>", "default: tmpfs if it can be mounted").choices(["tmpfs", "limit"]))
  .option("--seed <text>", "default: random")
  .option("--minutes <number>", "no fault starts after this time", parsePositiveNumber, 15)
  .parse()
  .opts();

const interrupted = new AbortController();
for (const name of ["SIGINT", "SIGTERM"])
  process.on(name, () => interrupted.abort(new Error("Interrupted.")));

let hasPassed = true;
for (const name of store ? [store] : Object.keys(plans.long)) {
  const options = { store: name, plan: plans[form][name], diskKind: disk, seed: seed ?? `${randomInt(1e6)}` };
  const outputDirectory = mkdtempSync(join(tmpdir(), "midturn-fault-record-"));
  console.log(
    `The ${form} run on ${name}, seed ${options.seed}. Its log is in ${outputDirectory}, which is kept on failure.\n`,
  );

  const startMs = performance.now();
  const result = await runFaults({
    ...options,
    signal: AbortSignal.any([interrupted.signal, AbortSignal.timeout(Math.ceil(minutes + 10) * 60_000)]),
    minutes,
    log: (line) => appendFileSync(join(outputDirectory, "log"), `${Date.now()} ${line}\n`),
  });
  console.log(`${formatReport(result)} It took ${Math.round((performance.now() - startMs) / 1000)} s.\n`);

  if (result.breaches.length === 0) rmSync(outputDirectory, { recursive: true });
  else writeFileSync(join(outputDirectory, "record.json"), JSON.stringify(result.record));
  // A fault that was never injected has not been tested.
  const missedNames = new Set(result.injectedFaults.map((fault) => fault.name));
  for (const fault of result.injectedFaults) if (fault.outcome) missedNames.delete(fault.name);
  if (missedNames.size > 0) console.log(`Never injected: ${[...missedNames].join("; ")}.\n`);
  hasPassed &&= result.breaches.length === 0 && missedNames.size === 0;
}
// The client of a stalled session may still be retrying.
process.exit(hasPassed ? 0 : 1);

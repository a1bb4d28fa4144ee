// Each entry's results are one file in results/, with the sections `certification` and `steering`.
import { existsSync, readFileSync, writeFileSync } from "node:fs";

const getResultsUrl = (name) => new URL(`results/${name}.json`, import.meta.url);

/** Returns the stored results of an entry. A section that has not been measured is undefined. */
export function readResults(name) {
  return existsSync(getResultsUrl(name)) ? JSON.parse(readFileSync(getResultsUrl(name), "utf8")) : {};
}

/** Replaces the given sections of an entry's results, and keeps the others. */
export function updateResults(name, sections) {
  writeFileSync(getResultsUrl(name), `${JSON.stringify({ ...readResults(name), ...sections }, null, 2)}\n`);
}

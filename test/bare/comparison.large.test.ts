import { presets } from "@midturn/harnesses/presets";
import { expect, test } from "vitest";
import { getInstalledVersion } from "../scoreboard/entries.js";
import { readResults } from "../scoreboard/results.js";
import { measureSteering } from "./comparison.js";
import { subjects } from "./subjects.js";

// The presets are slow to start, so only `npm run certify:all` measures them.
test.each(Object.keys(subjects).filter((name) => !(name in presets)))(
  "%s behaves as the scoreboard states, standalone and behind Midturn",
  async (name) => {
    const hint = `If the change is right, run: npm run certify:all -- ${name} --only steering`;
    const measured = { version: getInstalledVersion(name), ...(await measureSteering(name)) };
    expect(readResults(name).steering, hint).toMatchObject(measured);
  },
  900_000,
);

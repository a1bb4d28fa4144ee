// Measures one harness and prints the outcomes as JSON. `measureSteering` starts it with an empty environment.
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { isolate } from "@midturn/harnesses";
import { createHarnessTarget } from "../../packages/cli/dist/certify/harness-target.js";
import { harnessSetups } from "../../packages/cli/dist/certify/harnesses.js";
import { entries } from "../scoreboard/entries.js";
import { Journal, timeoutMs } from "./journal.js";
import { runScenario, scenarios } from "./scenarios.js";
import { subjects } from "./subjects.js";

const [name, scratchDirectory] = process.argv.slice(2);
const subject = subjects[name];
const { harness } = entries[name];
const setup = harnessSetups[harness];
const { format = setup.formats[0] } = entries[name];
const { isSideRequest } = setup.options ?? {};
const provider = await createScriptedProvider({
  timeoutMs,
  isSideRequest: (request) => request.tools.length === 0 || isSideRequest?.(request),
});
// pi, the AI SDK and part of the Claude Agent SDK run in this process, so its environment is isolated too.
Object.assign(process.env, isolate(join(scratchDirectory, "self"), provider.modelUrl).env);

async function measureWithDriver(driverName) {
  const directory = join(scratchDirectory, driverName);
  mkdirSync(directory);
  const environment = {
    MIDTURN_DATA: directory,
    MIDTURN_PORT: "0",
    MIDTURN_MODEL_URL: provider.modelUrl,
    MIDTURN_MCP_URL: provider.mcpUrl,
  };
  const agent = setup.createAgentConfig(environment, format);
  const launch = createHarnessTarget(harness, setup, format).command(environment);
  const { startDriver } = await import(`./drivers/${driverName}.js`);
  const driver = await startDriver({ agent, launch, directory, provider, subject });
  const outcomes = {};
  try {
    for (const [title, scenario] of Object.entries(scenarios)) {
      const [journal, model] = [new Journal(), provider.route()];
      outcomes[title] = await runScenario(scenario, await driver.open(journal), journal, model).catch(
        (cause) => {
          throw new Error(`${name}, through the ${driverName} driver: ${title}`, { cause });
        },
      );
      model.close();
    }
  } finally {
    await driver.stop?.();
  }
  return outcomes;
}

console.log(
  JSON.stringify({
    standalone: await measureWithDriver(subject.driver),
    hosted: await measureWithDriver("midturn"),
  }),
);
await provider.close();

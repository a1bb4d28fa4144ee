import { join } from "node:path";
import { blocks } from "../markdown.js";
import { read } from "../repository.js";
import { commandReference } from "./commands.js";
import { configJsonSchema, configReference } from "./config.js";
import { recordExamples } from "./examples.js";
import { openApi } from "./openapi.js";
import { caseReference, requirementReference } from "./requirements.js";
import { sdkReference } from "./sdk.js";
import { wireReference } from "./wire.js";

// What follows this line of a page in docs/reference is for readers of the repository alone.
const marker = /^<!-- The site has the generated reference in place of the rest. -->$/m;

/** The reference's pages and machine-readable files, as pairs of a path and a text. */
export async function generateReference(scratchFolder) {
  const examples = await recordExamples();
  const sdk = await sdkReference(join(scratchFolder, "typedoc"));
  const bodies = {
    "wire.md": blocks(
      "The same calls are in [an OpenAPI file](openapi.json).",
      wireReference("midturn.v1", examples),
    ),
    "worker.md": wireReference("midturn.worker.v1", examples),
    "sdk.md": blocks(sdk.map(({ name, file }) => `- [\`${name}\`](sdk/${file})`).join("\n")),
    "requirements.md": requirementReference(),
    "cases.md": caseReference(),
    "config.md": configReference(),
    "commands.md": commandReference(),
  };
  const introductionOf = (name) => read(`docs/reference/${name}`).split(marker)[0];
  const json = (value) => `${JSON.stringify(value, null, 2)}\n`;
  return [
    ...Object.entries(bodies).map(([name, body]) => [name, blocks(introductionOf(name), body)]),
    ...sdk.map(({ file, text }) => [`sdk/${file}`, text]),
    ["openapi.json", json(openApi(examples))],
    ["config.schema.json", json(configJsonSchema)],
  ].map(([name, text]) => [`docs/reference/${name}`, text]);
}

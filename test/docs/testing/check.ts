import assert from "node:assert/strict";
import { fromJsonString } from "@bufbuild/protobuf";
import { errorFromJson } from "@connectrpc/connect/protocol-connect";
import mermaid from "mermaid";
import { parse as parseYaml } from "yaml";
import { configSchema } from "../../../packages/cli/dist/config/schema.js";
import { registry } from "../../../site/reference/proto.js";
import { readText } from "../../../site/repository.js";
import { checkShell, isCommandLine } from "./shell.js";

const splitLines = (text) => text.split("\n").map((line) => line.trim());

function checkMessage(typeName, json) {
  fromJsonString(registry.getMessage(typeName) ?? assert.fail(`There is no message ${typeName}.`), json);
}

const checks = {
  sh: ({ code }) => checkShell(code),
  mermaid: ({ code }) => mermaid.parse(code),
  json({ code, kind }) {
    if (!kind) return configSchema.parse(JSON.parse(code));
    if (kind !== "error") return checkMessage(kind, code);
    const error = errorFromJson(JSON.parse(code), undefined, new Error("It is no Connect error."));
    assert(error.findDetails(registry.getMessage("midturn.v1.RefusalDetail"))[0], "It has no RefusalDetail.");
  },
  yaml({ code }) {
    const { inputs } = parseYaml(readText("action.yml"));
    for (const step of parseYaml(code)) {
      for (const name of Object.keys(step.with)) assert(name in inputs, `action.yml has no input ${name}.`);
      checkShell(
        `midturn certify ${splitLines(step.with.arguments ?? "").join(" ")} -- ${step.with.command}`,
      );
    }
  },
  text({ code, kind }) {
    assert.deepEqual(splitLines(code).filter(isCommandLine), [], "A command belongs in an sh block.");
    if (kind) for (const event of code.trim().split("\n\n")) checkMessage(kind, event.replace(/^data: /, ""));
  },
};

/** Checks a snippet that is not type-checked. Throws an error that describes the first problem. */
export async function checkSnippet(snippet) {
  const { page, language, code, from, runBy } = snippet;
  if (from) {
    const trimLines = (text) => splitLines(text).join("\n");
    assert(trimLines(readText(from)).includes(trimLines(code)), `It is not in ${from}.`);
  } else if (runBy) {
    assert(runBy.endsWith(".test.ts") && readText(runBy).includes(page), `${runBy} doesn't read ${page}.`);
  } else {
    assert(Object.hasOwn(checks, language), `There is no check for the language "${language}".`);
    await checks[language](snippet);
  }
}

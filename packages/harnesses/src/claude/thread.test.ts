import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { createTemporaryDirectory } from "../stdio/testing/harness-host.js";
import { reconcileThreadFile } from "./thread.js";

test.each(["\u2028", "\u2029", "\u0085"])(
  "keeps the entries at and after a line that contains %j",
  async (separator) => {
    const file = join(createTemporaryDirectory(), "thread.jsonl");
    const entries = [
      { uuid: "first", text: `before${separator}after` },
      { uuid: "second", text: "native history" },
    ];
    const content = entries.map((entry) => `${JSON.stringify(entry)}\n`).join("");
    writeFileSync(file, `${content}{"uuid":"truncated`);

    const step = { case: "step", value: { parts: [], results: [] } };
    await reconcileThreadFile(file, {
      history: () => entries.map(({ uuid }) => ({ entry: step, providerData: uuid })),
    });
    expect(readFileSync(file, "utf8")).toBe(content);
  },
);

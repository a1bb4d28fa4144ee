import { readFileSync } from "node:fs";
import { join } from "node:path";
import { presets } from "@midturn/harnesses/presets";
import { expect, test } from "vitest";
import { createTemporaryDirectory, runMidturn } from "../testing/serve.js";

// `npm run certify:all` runs the whole suite.
const caseIds = [
  "steer/during-tool",
  "steer/extends-the-turn",
  "approval/denial-gives-the-note",
  "stop/aborts-the-stream",
  "fail/poison-message",
  "manage/delete-aborts-the-work",
];

/** The outcomes other than `passed`. Gemini CLI has no mid-turn input, and its approvals lack the arguments. */
const outcomeOverrides = {
  gemini: {
    "steer/during-tool": "not_applicable",
    "steer/extends-the-turn": "not_applicable",
    "approval/denial-gives-the-note": "failed",
  },
};

test.each(Object.keys(presets))(
  "%s has the expected outcomes on a selection of cases",
  async (name) => {
    const reportPath = join(createTemporaryDirectory(), "report.json");
    const args = [
      "certify",
      "--harness",
      name,
      ...caseIds.flatMap((id) => ["--select", id]),
      "--json",
      reportPath,
    ];
    const { stdout, stderr } = await runMidturn(args).exited;
    const { cases } = JSON.parse(readFileSync(reportPath, "utf8"));
    expect(
      caseIds.map((id) => [id, cases.find((result) => result.id === id).outcome]),
      stdout + stderr,
    ).toEqual(caseIds.map((id) => [id, outcomeOverrides[name]?.[id] ?? "passed"]));
  },
  300_000,
);

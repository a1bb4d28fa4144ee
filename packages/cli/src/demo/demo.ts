import { setTimeout } from "node:timers/promises";
import type { Harness } from "@midturn/sdk-server";
import { createLoop } from "@midturn/sdk-server/loop";
import { tool } from "ai";
import { z } from "zod";
import { createDemoModel } from "./model.js";
import { sampleIssues } from "./script.js";

/** Creates the demo harness: `loop` with a scripted model. `delayScale` multiplies its delays. */
export function createDemo(delayScale = 1): Harness {
  return createLoop({
    model: createDemoModel(40 * delayScale),
    mediaTypes: ["*/*"],
    tools: {
      list_issues: tool({
        description: "Lists the sample issues.",
        inputSchema: z.object({}),
        needsApproval: false,
        async execute(_, { abortSignal }) {
          await setTimeout(2500 * delayScale, undefined, { signal: abortSignal });
          return sampleIssues.map(({ title, state }) => `${title} (${state})`).join("\n");
        },
      }),
      post_summary: tool({
        description: "Pretends to post a summary.",
        inputSchema: z.object({ text: z.string() }),
        execute: () => "Posted. (Not really: this is the demo.)",
      }),
    },
  });
}

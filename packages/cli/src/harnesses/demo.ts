import { defineHarness, type HarnessEntry } from "./entry.js";

/** The scripted agent, which needs no API key. */
export const demo: HarnessEntry = defineHarness({
  name: "demo",
  description: "A scripted demo with no model behind it. It summarizes made-up issues, slowly.",
  fields: {},
  create: async () => (await import("../demo/demo.js")).createDemo(),
});

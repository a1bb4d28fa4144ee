import type { Capabilities } from "@midturn/sdk-client";
import { type Block, text } from "./blocks.js";

/** Builds the section that lists an agent's message options. It is empty if the agent has none. */
export function describeOptions({ options }: Capabilities): Block[] {
  if (options.length === 0) return [];
  return [
    { level: 3, heading: text`Message options` },
    {
      paragraph: text`A message chooses these in its ${"options"} map. A steer whose options differ from its turn's falls back, with ${"options_differ"}.`,
    },
    {
      columns: ["Option", "Description", "Choices", "Default"],
      rows: options.map(({ name, description, choices }) => [
        text`${name}`,
        description ? text`${description}` : [],
        text`${choices}`,
        text`${choices.slice(0, 1)}`,
      ]),
    },
  ];
}

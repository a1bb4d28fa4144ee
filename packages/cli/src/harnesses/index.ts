import { acp } from "./acp.js";
import { agentcore } from "./agentcore.js";
import { aiSdk } from "./ai-sdk.js";
import { claude, claudeHook } from "./claude.js";
import { codex } from "./codex.js";
import { container } from "./container.js";
import { demo } from "./demo.js";
import type { HarnessEntry } from "./entry.js";
import { langchain } from "./langchain.js";
import { loop } from "./loop.js";
import { openAiAgents } from "./openai-agents.js";
import { pi } from "./pi.js";
import { presetEntries } from "./presets.js";
import { worker } from "./worker.js";

/** Every harness that a config file can select. */
export const harnessEntries: readonly HarnessEntry[] = [
  loop,
  pi,
  langchain,
  aiSdk,
  openAiAgents,
  container,
  agentcore,
  worker,
  claude,
  claudeHook,
  codex,
  acp,
  ...presetEntries,
  demo,
];

/** Returns the entry for a harness name that `configSchema` has validated. */
export function getHarnessEntry(name: string): HarnessEntry {
  return harnessEntries.find((entry) => entry.name === name) as HarnessEntry;
}

import { readFileSync } from "node:fs";
import { getLargePackageVersion } from "@midturn/harnesses";

/**
 * @typedef {object} Entry One row of the scoreboard.
 * @property {string} harness The value of `midturn certify --harness`.
 * @property {string} [format] The value of `--provider-format`, if it is not the default.
 * @property {string} packageName The npm package whose version identifies the agent.
 * @property {boolean} [isLarge] Whether `npm run install:large` installs that package.
 */

const harnessesPackageName = "@midturn/harnesses";
const createLargeEntry = (harness, packageName, format) => ({ harness, packageName, format, isLarge: true });

/** @type {Record<string, Entry>} */
export const entries = {
  loop: { harness: "loop", packageName: "@midturn/sdk-server" },
  pi: { harness: "pi", packageName: "@earendil-works/pi-agent-core" },
  langchain: { harness: "langchain", packageName: "langchain" },
  deepagents: { harness: "deepagents", packageName: "deepagents" },
  "ai-sdk": { harness: "ai-sdk", packageName: "ai" },
  "openai-agents": { harness: "openai-agents", packageName: "@openai/agents" },
  claude: createLargeEntry("claude", "@anthropic-ai/claude-agent-sdk"),
  "claude-hook": createLargeEntry("claude-hook", "@anthropic-ai/claude-agent-sdk"),
  codex: createLargeEntry("codex", "@openai/codex"),
  "claude-agent-acp": createLargeEntry("acp", "@agentclientprotocol/claude-agent-acp", "anthropic"),
  "codex-acp": createLargeEntry("acp", "@agentclientprotocol/codex-acp"),
  opencode: createLargeEntry("opencode", "opencode-ai"),
  qwen: createLargeEntry("qwen", "@qwen-code/qwen-code"),
  copilot: createLargeEntry("copilot", "@github/copilot"),
  gemini: createLargeEntry("gemini", "@google/gemini-cli"),
  container: { harness: "container", packageName: harnessesPackageName },
  "container-callback": { harness: "container-callback", packageName: harnessesPackageName },
  agentcore: { harness: "agentcore", packageName: harnessesPackageName },
  worker: { harness: "worker", packageName: harnessesPackageName },
};

/** Returns the installed version of an entry's package. */
export function getInstalledVersion(name) {
  const { packageName, isLarge } = entries[name];
  if (isLarge) return getLargePackageVersion(packageName);
  const manifest = new URL(`../../node_modules/${packageName}/package.json`, import.meta.url);
  return JSON.parse(readFileSync(manifest, "utf8")).version;
}

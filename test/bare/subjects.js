import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { timeoutMs } from "./journal.js";

/**
 * @typedef {object} Subject A scoreboard entry that can be sent a mid-turn message without Midturn.
 * @property {string} driver The module in drivers/ that runs it standalone.
 * @property {string} input A description of its native mid-turn input API, for the scoreboard.
 * @property {"extension" | "drain" | "prompt"} [acpSteering] How the ACP driver sends a steer.
 * @property {boolean} [pullsSteers] Whether the host keeps a steer instead of forwarding it on arrival.
 * @property {(agent: object, text: string) => Promise<void>} [waitUntilStored] Awaits a steer that has no response.
 */

const extensionSubject = {
  driver: "acp",
  acpSteering: "extension",
  input: '`_session/steering`, with `idleBehavior: "promptRequired"`',
};

/** @type {Record<string, Subject>} */
export const subjects = {
  pi: { driver: "pi", input: "`Agent.steer`" },
  "ai-sdk": {
    driver: "ai-sdk",
    input:
      "`experimental_createSteering`, with a new object for each `streamText` call. The application adds each step's steers to its history, because `responseMessages` omits them",
  },
  claude: { driver: "claude", input: "streaming input, with priority `next` and a human origin" },
  codex: { driver: "codex", input: "`turn/steer`" },
  "claude-agent-acp": extensionSubject,
  "codex-acp": extensionSubject,
  opencode: {
    driver: "acp",
    acpSteering: "prompt",
    pullsSteers: true,
    waitUntilStored: waitUntilInOpencodeDatabase,
    input: "a second `session/prompt`, which joins the running one",
  },
  qwen: {
    driver: "acp",
    acpSteering: "drain",
    pullsSteers: true,
    input: "a queue in the client, which the agent reads with `craft/drainMidTurnQueue`",
  },
  copilot: { driver: "copilot", input: '`session.send` of its SDK protocol, with `mode: "immediate"`' },
  gemini: {
    driver: "acp",
    acpSteering: "prompt",
    pullsSteers: true,
    input: "a second `session/prompt`, which cancels the running one",
  },
};

async function waitUntilInOpencodeDatabase({ env }, text) {
  const signal = AbortSignal.timeout(timeoutMs);
  const pattern = join(env.HOME, ".local/share/opencode/*.db{,-wal}");
  while (!globSync(pattern).some((path) => readFileSync(path).includes(text)))
    await setTimeout(20, undefined, { signal });
}

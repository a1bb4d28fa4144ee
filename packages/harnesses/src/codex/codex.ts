import { mkdirSync } from "node:fs";
import { resolve } from "node:path";
import { Receipt, Steering, SteerPlacement } from "@midturn/protocol";
import { type Harness, textMediaTypes } from "@midturn/sdk-server";
import { imageMediaTypes } from "../media-types.js";
import { ThreadManager } from "../stdio/thread-manager.js";
import { CodexClient } from "./client.js";
import { CodexExchange } from "./exchange.js";
import { createIndexPurger } from "./index-purger.js";
import { type CodexOptions, getLaunchOptions } from "./settings.js";

/**
 * Creates a harness that runs each session as a thread of one Codex app-server, which starts with the first turn.
 *
 * @throws MissingPackageError if `@openai/codex` is not installed.
 * @example
 * ```ts
 * const harness = createCodex({ folder: "data/codex", model: { id: "gpt-5", apiKey } });
 * ```
 */
export function createCodex(options: CodexOptions): Harness {
  const launchOptions = getLaunchOptions(options);
  mkdirSync(launchOptions.env.CODEX_HOME as string, { recursive: true, mode: 0o700 });
  const threads = new ThreadManager<CodexClient>(
    {
      name: "Codex",
      launchOptions,
      connect: (process) => new CodexClient(process, options).initialize(),
    },
    options,
  );
  const trustedServers = Object.entries(options.mcpServers ?? {})
    .filter(([, { approval }]) => approval === "never")
    .map(([name]) => name);
  const { CODEX_HOME, CODEX_SQLITE_HOME = CODEX_HOME } = launchOptions.env;
  const purgeDeletedRows = createIndexPurger(resolve(launchOptions.cwd ?? ".", CODEX_SQLITE_HOME as string));
  return {
    capabilities: {
      steering: Steering.NATIVE,
      steerPlacement: SteerPlacement.AFTER_TOOL_RESULTS,
      receipt: Receipt.HISTORY,
      features: [
        "extends_turns",
        "approvals",
        "compaction",
        "context_messages",
        "input_requests",
        "agent_turns",
      ],
      mediaTypes: [...imageMediaTypes, ...textMediaTypes],
    },
    run: (turn) => threads.runTurn(turn, (run, client) => new CodexExchange(run, client, trustedServers)),
    forget: (session) => threads.deleteThreads(session, purgeDeletedRows),
    close: () => threads.process.close(),
  };
}

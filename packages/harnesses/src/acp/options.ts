import type { ProcessPoolOptions } from "../stdio/process-pool.js";
import type { TrafficLogOptions } from "../stdio/traffic-log.js";

type StringMap = Readonly<Record<string, string>> | undefined;

/** An MCP server that the agent connects to. The agent decides which of its tools require approval. */
export type AcpMcpServer =
  | { readonly url: string; readonly headers?: StringMap }
  | { readonly command: string; readonly args?: readonly string[] | undefined; readonly env?: StringMap };

/** An agent that implements the Agent Client Protocol on its standard input and output. */
export interface AcpOptions extends ProcessPoolOptions, TrafficLogOptions {
  /** The agent's executable. No shell is used. */
  readonly command: string;
  /**
   * The arguments of `command`.
   *
   * @defaultValue none
   */
  readonly args?: readonly string[] | undefined;
  /** Environment variables. The agent inherits only basic ones such as `PATH`, so its API key belongs here. */
  readonly env?: StringMap;
  /**
   * The agent's working directory.
   *
   * @defaultValue `process.cwd()`
   */
  readonly cwd?: string | undefined;
  /**
   * MCP servers, by name.
   *
   * @defaultValue none
   */
  readonly mcpServers?: Readonly<Record<string, AcpMcpServer>> | undefined;
  /**
   * The id of the session mode to enforce. If the agent does not offer it, no prompt is sent.
   *
   * @defaultValue the first of `default`, `read-only` and `ask` that the agent offers. If it offers none, it
   * stays in its own default mode, and the harness does not declare `approvals`.
   */
  readonly mode?: string | undefined;
  /**
   * Recognizes a provider error that the agent writes as message text. The turn fails if the prompt's last
   * message, or that message's last chunk, matches. Anchor it with `^`, so that quoted errors do not match.
   *
   * @defaultValue none. The formats of codex-acp, claude-agent-acp and Copilot CLI are always recognized.
   * @example /^Provider error: /
   */
  readonly errorPattern?: RegExp | undefined;
  /**
   * Recognizes a notice that the agent writes as message text. A chunk that matches is reported as the custom event
   * `acp.notice` instead of as model output.
   *
   * @defaultValue none
   * @example /^(Info|Warning): /
   */
  readonly noticePattern?: RegExp | undefined;
}

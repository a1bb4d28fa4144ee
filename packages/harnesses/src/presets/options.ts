import type { AcpOptions } from "../acp/options.js";

/** Options for a preset, which supplies the agent's command line. The agent uses its own model and credentials. */
export interface PresetOptions
  extends Pick<
    AcpOptions,
    "folder" | "idleMs" | "env" | "cwd" | "mcpServers" | "sessionsPerProcess" | "trafficLog"
  > {
  /**
   * The agent's executable, such as a global install on `PATH`.
   *
   * @defaultValue the executable of its npm package
   */
  readonly command?: string | undefined;
  /**
   * Arguments to add after the preset's own.
   *
   * @defaultValue none
   */
  readonly args?: readonly string[] | undefined;
  /**
   * A directory from which to resolve the npm package, if it is not installed in Midturn's project.
   *
   * @defaultValue none
   */
  readonly project?: string | undefined;
}

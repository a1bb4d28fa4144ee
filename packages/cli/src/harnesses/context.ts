import type { NodeHandler } from "@midturn/sdk-server";

/** The facilities that the command provides to a harness while it is created. */
export interface HarnessContext {
  readonly agentId: string;
  /** The base directory for relative paths in the config file. */
  readonly configDirectory: string;
  /** The directory for the agent's state, which persists across restarts. It may not exist yet. */
  readonly dataDirectory: string;
  /** Resolves with the host's URL and bearer token when the host is listening. */
  readonly listening: Promise<{ readonly url: string; readonly token: string }>;
  /** Reads the environment variable `name`. If it is unset, throws a `UserError` that names it and `field`. */
  readVariable(field: readonly PropertyKey[], name: string): string;
  /** Creates a `UserError` about `field` of the agent's config. */
  createError(field: readonly PropertyKey[], description: string): Error;
  /** Prints a warning about `field` of the agent's config to standard error. */
  warn(field: readonly PropertyKey[], description: string): void;
  /** Routes paths that start with `prefix` to `handler`, which must authenticate requests itself. */
  mount(prefix: string, handler: NodeHandler): void;
}

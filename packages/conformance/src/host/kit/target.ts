import type { RequestPredicate } from "../../provider/index.js";
import type { HeaderMap, Protocol } from "./connection.js";

/** The environment variables that the suite passes to the host's command. */
export interface HostEnvironment {
  readonly MIDTURN_MODEL_URL: string;
  readonly MIDTURN_MCP_URL: string;
  readonly MIDTURN_TOOL_URL: string;
  readonly MIDTURN_PORT: string;
  readonly MIDTURN_TOKEN: string;
  readonly MIDTURN_DATA: string;
}

/** The command line and environment for one start of the host. */
export interface Launch {
  readonly command: readonly string[];
  /** The base environment, to which the suite adds `HostEnvironment`. @defaultValue `process.env` */
  readonly env?: NodeJS.ProcessEnv;
}

/** The host under test and its credentials. Exactly one of `command` and `url` is required. */
export interface HostTarget {
  /** The command that starts the host, and restarts it after a kill. It is spawned without a shell. */
  readonly command?: readonly string[] | ((environment: HostEnvironment) => Launch) | undefined;
  /** The base URL of a host that is already running. Cases that need a restart are not run. */
  readonly url?: string | undefined;
  /**
   * The port of the scripted model and tool on 127.0.0.1. Defaults to a free port, which only a host started
   * by `command` can discover.
   */
  readonly providerPort?: number | undefined;
  /** The id of the agent to test. Defaults to the host's default agent. */
  readonly agent?: string | undefined;
  /** The bearer token. Defaults to a random token with `command`, and to none with `url`. */
  readonly token?: string | undefined;
  /** Additional HTTP headers for every call. */
  readonly headers?: HeaderMap | undefined;
  /** The RPC protocol. @defaultValue `"connect-json"` */
  readonly protocol?: Protocol | undefined;
  /**
   * Identifies model requests that are not steps of a turn, such as title generation. If the agent has tools,
   * a request without tools is always a side request.
   */
  readonly isSideRequest?: RequestPredicate | undefined;
  /** Substrings that identify additional side requests. */
  readonly sideRequestTexts?: readonly string[] | undefined;
  /** The agent's configured `mid_stream_behavior`. If unset, the cases accept either behavior. */
  readonly configuredBehavior?: "queue" | "steer" | "none" | undefined;
  /**
   * The bearer token of a sender with no access to the suite's sessions. If unset, the cases that need it are
   * not applicable.
   */
  readonly strangerToken?: string | undefined;
  /**
   * The bearer token of a sender who can only read the suite's sessions and send messages to them. If unset,
   * the cases that need it are not applicable.
   */
  readonly guestToken?: string | undefined;
  /** Text that the host's input screening rejects. If unset, the screening case is not applicable. */
  readonly rejectedText?: string | undefined;
}

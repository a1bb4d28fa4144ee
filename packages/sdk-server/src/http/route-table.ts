import type { Logger } from "../logger.js";
import type { CallHandler } from "../rpc/router.js";
import type { OriginCheck } from "./origins.js";
import type { Reply } from "./reply.js";

/** A health check endpoint. It skips authentication and the origin check. */
export type Probe = () => Promise<Reply>;

/** The routes of a host, independent of the web server. */
export interface RouteTable {
  /** Keyed by path. */
  readonly routes: ReadonlyMap<string, CallHandler | Probe>;
  readonly checkOrigin: OriginCheck;
  readonly logger: Logger;
}

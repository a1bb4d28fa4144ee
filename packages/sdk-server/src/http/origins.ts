import { isIP } from "node:net";
import { cors } from "@connectrpc/connect";
import { errorToJson } from "../connect-internals.js";
import { createRefusal, quoteText } from "../refusal.js";
import { toConnectError } from "../rpc/errors.js";
import type { Reply } from "./reply.js";

/** The host names and browser origins that may call a host. */
export interface OriginOptions {
  /**
   * Accepted `Host` header names, such as `agents.example.com`. `localhost` and IP addresses are always
   * accepted.
   */
  readonly allowedHosts?: readonly string[] | undefined;
  /** Origins allowed by CORS, such as `https://app.example.com`. @defaultValue `[]` */
  readonly allowedOrigins?: readonly string[] | undefined;
}

/** The parts of a request that the origin check reads. */
export interface OriginCheckRequest {
  readonly method: string | undefined;
  /** The `Host` header or `:authority`. */
  readonly authority: string;
  readonly origin: string | undefined;
  /** The `Access-Control-Request-Headers` header. */
  readonly requestedHeaders: string | undefined;
}

/** Returns a complete response (a rejection or a preflight), or else the CORS headers to add. */
export type OriginCheck = (request: OriginCheckRequest) => Reply | Pick<Reply, "headers">;

const sameOriginResult = { headers: {} };

/** Creates the check that rejects cross-origin requests and DNS rebinding. */
export function createOriginCheck({ allowedHosts = [], allowedOrigins = [] }: OriginOptions): OriginCheck {
  const hosts = new Set(["localhost", ...allowedHosts.map((name) => name.toLowerCase())]);
  const origins = new Set(allowedOrigins.map((origin) => new URL(origin).origin));

  // Cached, because nearly all requests have the same authority, and parsing dominates the check's cost.
  let lastAllowedAuthority: string | undefined;

  return ({ method, authority, origin, requestedHeaders = "" }) => {
    if (origin === undefined && authority === lastAllowedAuthority) return sameOriginResult;
    const authorityUrl = /^[^\s/\\?#@]+$/.test(authority) ? URL.parse(`http://${authority}`) : null;
    const hostname = authorityUrl?.hostname.replace(/^\[|\]$/g, "") ?? "";
    if (!authorityUrl || !(hosts.has(hostname) || isIP(hostname)))
      return createForbiddenReply(
        `The Host header ${quoteText(authority)} is not allowed. Add its name to allowedHosts.`,
      );
    lastAllowedAuthority = authority;
    if (origin === undefined || URL.parse(origin)?.host === authorityUrl.host) return sameOriginResult;
    if (!origins.has(origin))
      return createForbiddenReply(
        `The origin ${quoteText(origin)} is not allowed. Add it to allowedOrigins.`,
      );

    const headers = {
      vary: "origin",
      "access-control-allow-origin": origin,
      "access-control-expose-headers": cors.exposedHeaders.join(", "),
    };
    if (method !== "OPTIONS") return { headers };
    const preflightHeaders = {
      "access-control-allow-methods": cors.allowedMethods.join(", "),
      "access-control-allow-headers": requestedHeaders,
      "access-control-max-age": "7200",
    };
    return { status: 204, headers: { ...headers, ...preflightHeaders } };
  };
}

function createForbiddenReply(message: string): Reply {
  const body = JSON.stringify(
    errorToJson(toConnectError(createRefusal("permission_denied", message)), undefined),
  );
  return { status: 403, headers: { "content-type": "application/json" }, body };
}

import { hash, randomBytes } from "node:crypto";
import { readFile } from "node:fs/promises";
import type { ServerResponse } from "node:http";
import { bearerToken, type NodeHandler, type NodeRequest } from "@midturn/sdk-server";

/** Options for `createConsole`. */
export interface ConsoleOptions {
  /** The host's bearer token, for which a sign-in code is exchanged. */
  readonly token: string;
  /** The lifetime of the sign-in link, in milliseconds. @defaultValue 1800000 (30 minutes) */
  readonly linkLifetimeMs?: number;
}

/** The web console's server side. */
export interface WebConsole {
  /** Serves the page and the sign-in endpoint. Pass it to `createHost` as `fallback`. */
  readonly handler: NodeHandler;
  /** Returns the sign-in link for a host that listens at `url`. It contains a code, never the token. */
  createSignInLink(url: string): string;
}

interface HttpResponse {
  readonly status: number;
  readonly body?: string | Buffer;
  readonly headers?: Readonly<Record<string, string>>;
}

// This path resolves to the same directory from `src` and from `dist`.
const bundleDirectory = new URL("../../dist/console-page/", import.meta.url);

const files = new Map([
  ["/", { name: "index.html", type: "text/html; charset=utf-8" }],
  ["/main.js", { name: "main.js", type: "text/javascript; charset=utf-8" }],
  ["/main.css", { name: "main.css", type: "text/css; charset=utf-8" }],
  ["/icon.svg", { name: "icon.svg", type: "image/svg+xml" }],
]);

const contentSecurityPolicy = [
  "default-src 'none'",
  "script-src 'self'",
  "style-src 'self'",
  "connect-src 'self'",
  "img-src 'self' blob:",
  "base-uri 'none'",
  "form-action 'none'",
  "frame-ancestors 'none'",
  "require-trusted-types-for 'script'",
  "trusted-types 'none'",
];

const commonHeaders = {
  "cache-control": "no-store",
  "content-security-policy": contentSecurityPolicy.join("; "),
  "content-type": "text/plain; charset=utf-8",
  "cross-origin-resource-policy": "same-origin",
  "referrer-policy": "no-referrer",
  "x-content-type-options": "nosniff",
};

/** Creates the web console's request handler, with a new sign-in code. */
export function createConsole({ token, linkLifetimeMs = 30 * 60_000 }: ConsoleOptions): WebConsole {
  const code = randomBytes(16).toString("hex");
  const verifyCode = bearerToken(code);
  const expiryTime = Date.now() + linkLifetimeMs;

  async function signIn({ method, headers: { authorization = "" } }: NodeRequest): Promise<HttpResponse> {
    if (method !== "POST") return { status: 405, headers: { allow: "POST" } };
    if (Date.now() < expiryTime && (await verifyCode(new Headers({ authorization }))))
      return { status: 200, body: token };
    return { status: 401, body: "This sign-in link has expired, or is from an earlier start." };
  }

  return {
    handler(request, response) {
      const path = request.url?.split("?")[0] ?? "";
      void (path === "/sign-in" ? signIn(request) : serveFile(path, request))
        .catch((): HttpResponse => ({ status: 500, body: "The console can't be served. Run npm run build." }))
        .then(({ status, headers, body = "" }) =>
          (response as ServerResponse).writeHead(status, { ...commonHeaders, ...headers }).end(body),
        );
    },
    // Browsers do not open the wildcard address.
    createSignInLink: (url) => `${url.replace(/\/\/(0\.0\.0\.0|\[::\]):/, "//localhost:")}/#code=${code}`,
  };
}

async function serveFile(path: string, { method, headers }: NodeRequest): Promise<HttpResponse> {
  const file = files.get(path);
  if (!file) return { status: 404 };
  if (method !== "GET" && method !== "HEAD") return { status: 405, headers: { allow: "GET, HEAD" } };
  const body = await readFile(new URL(file.name, bundleDirectory));
  const etag = `"${hash("sha1", body)}"`;
  const fileHeaders = { etag, "cache-control": "no-cache", "content-type": file.type };
  return headers["if-none-match"] === etag
    ? { status: 304, headers: fileHeaders }
    : { status: 200, headers: fileHeaders, body };
}

import type { DescMethod } from "@bufbuild/protobuf";
import type { HandlerContext } from "@connectrpc/connect";
import { SessionService } from "@midturn/protocol";
import { createCredentialExpiredError, createRefusal, createShutdownError } from "../refusal.js";
import { Access, accessKey } from "./access.js";
import { checkPrincipal } from "./auth.js";
import type { Backend } from "./backend.js";
import { readBody } from "./body.js";
import { requestContextKey } from "./request-context.js";

const { stopTurn, withdrawMessage, updateQueue, answerApproval, answerInput } = SessionService.method;
const controlMethods: readonly DescMethod[] = [
  stopTurn,
  withdrawMessage,
  updateQueue,
  answerApproval,
  answerInput,
];

/** Runs before every handler: authenticates the caller, applies rate limits, and only then reads the body. */
export async function admitRequest(backend: Backend, context: HandlerContext): Promise<void> {
  const { method, requestMethod, requestHeader, responseHeader, values, signal } = context;
  const requestContext = values.get(requestContextKey);
  const { trace } = requestContext;
  if (trace && signal.aborted) trace.end(signal.reason);
  else if (trace) signal.addEventListener("abort", () => trace.end(signal.reason), { once: true });
  // HTTP caches do not treat a cookie-authenticated response as private, so disable caching.
  if (requestMethod === "GET") responseHeader.set("cache-control", "no-store");
  if (method.methodKind === "server_streaming") {
    // Disables buffering in proxies.
    responseHeader.set("cache-control", "no-store, no-transform");
    responseHeader.set("x-accel-buffering", "no");
  }

  const principal = await backend.authenticate(requestHeader, requestContext.request);
  if (principal) checkPrincipal(principal);
  if (!principal || (principal.expiresAt && principal.expiresAt.getTime() <= Date.now())) {
    responseHeader.set("www-authenticate", "Bearer");
    if (principal) throw createCredentialExpiredError();
    throw createRefusal(
      "unauthenticated",
      "The credentials are missing or wrong. Send Authorization: Bearer TOKEN.",
    );
  }

  const quota = backend.quotas.get(principal);
  requestContext.attachQuota(quota);
  (controlMethods.includes(method) ? quota.controlBucket : quota.callBucket).consumeToken();
  if (method.methodKind !== "unary" && !signal.aborted) quota.openStream(signal);
  values.set(accessKey, new Access(backend.sessions, backend.authorize, principal, requestContext));
  if (method.methodKind === "bidi_streaming") return;
  requestContext.validatedBody = await readBody(requestContext, context, backend.limits);
  if (backend.isClosed) throw createShutdownError();
}

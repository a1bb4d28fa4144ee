import type { UniversalServerRequest, UniversalServerResponse } from "../connect-internals.js";
import type { RequestContext } from "../rpc/request-context.js";
import type { CallHandler } from "../rpc/router.js";

/**
 * Serves one call, for the Node handler and the fetch handler alike. The call counts against its sender's
 * limits until `closed` resolves: when the response has been sent in full, or the client has disconnected.
 */
export async function serveCall(
  handler: CallHandler,
  request: UniversalServerRequest,
  requestContext: RequestContext,
  closed: Promise<unknown>,
): Promise<UniversalServerResponse> {
  try {
    return await handler.serve(request, requestContext);
  } finally {
    // The quota is released only after the handler returns, because it retains the request body after a disconnect.
    void closed.then(() => requestContext.end());
  }
}

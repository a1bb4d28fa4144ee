import { createClient, MidturnError } from "@midturn/sdk-client";

const statusByReason = {
  unauthenticated: 401,
  permission_denied: 403,
  session_not_found: 404,
  queue_full: 429,
};

/** Stores the request's body as a context message from its caller, and responds once that is durable. */
export async function handleWebhook(request, response) {
  const deliveryId = request.get("idempotency-key");
  if (!deliveryId || !request.body)
    return response.status(400).json({ message: "A webhook requires an Idempotency-Key header and a body." });

  const client = createClient({
    url: `http://127.0.0.1:${request.socket.localPort}/agents`,
    token: request.get("authorization")?.replace("Bearer ", ""),
  });
  try {
    // The host deduplicates by message id, so a redelivery stores nothing.
    const options = { id: `webhook-${deliveryId}`, mode: "context" };
    await client.session(request.params.threadId).send(request.body, options).acknowledged();
    response.sendStatus(202);
  } catch (error) {
    if (!(error instanceof MidturnError)) throw error;
    const status = error.kind === "refused" ? (statusByReason[error.reason] ?? 400) : 503;
    response.status(status).json({ message: error.message });
  }
}

// Reads the environment variables, and serves the API with bearer token authentication.
import { createHash, timingSafeEqual } from "node:crypto";
import { createServer } from "node:http";
import { connectNodeAdapter } from "@connectrpc/connect-node";
import { createRoutes } from "./calls.js";
import { createModel } from "./model.js";
import { createRefusal } from "./refusal.js";
import { validateRequests } from "./validate.js";

const { MIDTURN_MODEL_URL, MIDTURN_MODEL_NAME = "default", MIDTURN_PORT = "0", MIDTURN_TOKEN } = process.env;
if (!MIDTURN_MODEL_URL || !MIDTURN_TOKEN) {
  console.error("Set MIDTURN_MODEL_URL and MIDTURN_TOKEN.");
  process.exit(2);
}

const hashText = (text) => createHash("sha256").update(text).digest();

// Connect runs this before it reads a request's body.
function authenticateRequest({ requestHeader, responseHeader, url }) {
  // AUTH-8: reject browser requests, and any Host header that is not loopback.
  if (requestHeader.has("origin") || !["127.0.0.1", "localhost"].includes(new URL(url).hostname)) {
    throw createRefusal(
      "permission_denied",
      "Requests must have no Origin header, and a Host of 127.0.0.1 or localhost.",
    );
  }
  // AUTH-1
  if (
    !timingSafeEqual(hashText(requestHeader.get("authorization") ?? ""), hashText(`Bearer ${MIDTURN_TOKEN}`))
  ) {
    throw createRefusal("unauthenticated", "The bearer token is missing or invalid.");
  }
  responseHeader.set("x-accel-buffering", "no"); // STREAM-9
}

const server = createServer(
  connectNodeAdapter({
    routes: createRoutes(createModel({ url: MIDTURN_MODEL_URL, name: MIDTURN_MODEL_NAME })),
    requestGate: authenticateRequest,
    interceptors: [validateRequests],
    jsonOptions: { ignoreUnknownFields: false }, // CALL-6
    readMaxBytes: 16 * 1024 * 1024,
  }),
);
server.listen(Number(MIDTURN_PORT), "127.0.0.1", () => {
  console.log(`midturn listening on http://127.0.0.1:${server.address().port}`);
});

import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { localhostHostValidation, localhostOriginValidation } from "@modelcontextprotocol/node";
import { anthropic } from "./formats/anthropic.js";
import { chat } from "./formats/chat.js";
import { createId, defaultUsage } from "./formats/format.js";
import { gemini } from "./formats/gemini.js";
import { parseJson } from "./formats/json.js";
import { createOpenAiErrorBody } from "./formats/openai.js";
import { createResponsesFormat } from "./formats/responses.js";
import type { ModelRequest } from "./model-request.js";
import { parseRequest, type RawRequest, ReceivedRequest } from "./received-request.js";
import type { ProviderEvent } from "./route.js";
import { ProviderRoute, type Route, type RouteHost } from "./route.js";
import { ResponseHistory } from "./rules/history.js";
import type { RuleOptions } from "./rules/profiles.js";
import { createValidator, type Validator } from "./rules/validator.js";
import { scriptedTool } from "./tool-definition.js";
import { createToolServer } from "./tool-server.js";

/** Returns whether a request matches. */
export type RequestPredicate = (request: ReceivedRequest) => boolean;

/** Called synchronously for each event. */
export type ProviderListener = (event: ProviderEvent, route: Route) => void;

/** Options of {@link createScriptedProvider}. */
export interface ScriptedProviderOptions extends RuleOptions {
  /** The port on 127.0.0.1. 0 selects a free port. @defaultValue 0 */
  readonly port?: number;
  /** The default timeout of waits, in milliseconds. @defaultValue 15000 */
  readonly timeoutMs?: number;
  /** Matches requests that go to `unrouted` even if they contain a marker, such as title generation. */
  readonly isSideRequest?: RequestPredicate;
}

/** A mock server for the model API and one tool. */
export interface ScriptedProvider {
  /** The origin, for clients that add `/v1` themselves. */
  readonly url: string;
  /** Ends in `/v1`; serves `/chat/completions`, `/messages`, `/responses` and Gemini's `/models/…`. */
  readonly modelUrl: string;
  /** The tool over MCP's streamable HTTP. */
  readonly mcpUrl: string;
  /** The tool as a POST of its JSON arguments: status 200 and the output as text, or 500 and the error. */
  readonly toolUrl: string;
  /** Every model request, of all routes, in order of arrival. */
  readonly requests: readonly ModelRequest[];
  /** Requests for neither the model nor the tool: probes, token counts and unknown paths. */
  readonly otherRequests: readonly RawRequest[];
  /** The route of model requests that match no other route. Its default handler replies "OK". */
  readonly unrouted: Route;
  /**
   * Creates a route for requests that contain the string `match`, or satisfy the predicate. The newest matching
   * route takes precedence. `match` defaults to a random string, available as the route's `marker`. Each
   * field of `options` overrides the provider's for this route.
   *
   * @throws Error if `options` has an unknown profile or rule.
   */
  route(match?: string | RequestPredicate, options?: RuleOptions): Route;
  /** Subscribes to the events of all routes. Returns a function that unsubscribes. */
  onEvent(listener: ProviderListener): () => void;
  /** Destroys every connection, rejects pending waits and releases the port. */
  close(): Promise<void>;
}

/**
 * Starts a scripted provider on 127.0.0.1.
 *
 * @throws Error with code `EADDRINUSE` if `options.port` is in use.
 * @throws Error if `options` has an unknown profile or rule.
 * @example
 * const provider = await createScriptedProvider();
 * provider.route("weather").respondWith((request) => request.reply("Sunny."));
 */
export async function createScriptedProvider(
  options: ScriptedProviderOptions = {},
): Promise<ScriptedProvider> {
  const { port = 0, timeoutMs = 15_000, isSideRequest } = options;
  const formats = new Map([
    ["POST /v1/messages", anthropic],
    ["POST /v1/chat/completions", chat],
    ["POST /v1/responses", createResponsesFormat()],
  ]);
  const history = new ResponseHistory();
  const defaultValidator = createValidator(options, history);
  const requestValidators = [localhostHostValidation(), localhostOriginValidation()];
  const toolServer = createToolServer();
  const requests: ModelRequest[] = [];
  const otherRequests: RawRequest[] = [];
  const listeners = new Set<ProviderListener>();
  let routes: { route: ProviderRoute; matches: RequestPredicate; validate: Validator }[] = [];

  const host: RouteHost = {
    timeoutMs,
    register: toolServer.register,
    emit(event, route) {
      if (event.type === "request_arrived") requests.push(event.request);
      for (const listener of listeners) listener(event, route);
    },
    remove(closedRoute) {
      routes = routes.filter(({ route }) => route !== closedRoute);
    },
  };
  const unrouted = new ProviderRoute("", host);
  unrouted.respondWith((request) => request.reply());

  async function handleRequest(request: IncomingMessage, response: ServerResponse): Promise<void> {
    if (!requestValidators.every((validateRequest) => validateRequest(request, response))) return;
    const { method = "", url = "", headers } = request;
    const raw = { method, url, headers, body: await text(request) };
    const [path] = url.split("?");
    const endpoint = `${method} ${path}`;
    const format = formats.get(endpoint) ?? (geminiEndpoint.test(endpoint) ? gemini : undefined);
    if (format) {
      const parsed = parseRequest(format, raw);
      const received = new ReceivedRequest(parsed);
      const matchedRoute = isSideRequest?.(received)
        ? undefined
        : routes.findLast(({ matches }) => matches(received));
      const { route, validate } = matchedRoute ?? { route: unrouted, validate: defaultValidator };
      route.receive({ ...parsed, ...validate(parsed) }, response);
    } else if (path === "/mcp") {
      await toolServer.serveMcp(request, response, parseJson(raw.body));
    } else if (endpoint === "POST /tool") {
      await toolServer.serveHttp(response, parseJson(raw.body));
    } else {
      otherRequests.push(raw);
      const body = method === "HEAD" ? {} : staticResponses.get(endpoint);
      sendJson(
        response,
        body ? 200 : 404,
        body ?? createOpenAiErrorBody(404, `The scripted provider does not serve ${endpoint}.`),
      );
    }
  }

  // Idle connections stay open, since closing one can race with a client's next request and fail it.
  const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
    handleRequest(request, response).catch((error) => {
      if (response.headersSent) response.destroy();
      else sendJson(response, 500, createOpenAiErrorBody(500, `The scripted provider failed: ${error}`));
    });
  });
  await once(server.listen(port, "127.0.0.1"), "listening");
  const url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;

  return {
    url,
    modelUrl: `${url}/v1`,
    mcpUrl: `${url}/mcp`,
    toolUrl: `${url}/tool`,
    requests,
    otherRequests,
    unrouted,
    route(match = createId("marker_"), routeOptions = {}) {
      const validate = createValidator({ ...options, ...routeOptions }, history);
      const isText = typeof match === "string";
      const route = new ProviderRoute(isText ? match : "", host);
      routes.push({ route, validate, matches: isText ? (request) => request.includes(match) : match });
      return route;
    },
    onEvent(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
    async close() {
      const closePromise = new Promise((resolve) => server.close(resolve));
      server.closeAllConnections();
      for (const request of requests) if (request.isOpen) request.break();
      for (const { route } of [...routes, { route: unrouted }]) route.close();
      await closePromise;
    },
  };
}

const geminiEndpoint = /^POST \/v1(beta)?\/models\/[^/]+:(generateContent|streamGenerateContent)$/;

const staticResponses = new Map<string, object>([
  ["POST /v1/messages/count_tokens", { input_tokens: defaultUsage.inputTokens }],
  [
    "GET /v1/models",
    { object: "list", data: [{ id: "scripted", object: "model", created: 0, owned_by: "midturn" }] },
  ],
  ["GET /tool", scriptedTool],
]);

function sendJson(response: ServerResponse, status: number, body: object): void {
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}

import { once } from "node:events";
import { createServer } from "node:http";
import { gzipSync } from "node:zlib";
import { expect, it, onTestFinished } from "vitest";
import { HttpObserver } from "./http-observer.js";

async function startServer(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  onTestFinished(() => void server.close().closeAllConnections());
  await once(server, "listening");
  return `http://127.0.0.1:${server.address().port}`;
}

it("disables the header and body timeouts only for the requests that it observes", async () => {
  const responses = [];
  const url = await startServer((request, response) => {
    if (request.url === "/ready") return response.end();
    if (request.url === "/body") response.flushHeaders();
    responses.push(response);
  });
  // The first request creates the global dispatcher, whose class Node does not export.
  await fetch(`${url}/ready`);
  const Agent = globalThis[Symbol.for("undici.globalDispatcher.2")].constructor;
  const dispatcher = new Agent({ headersTimeout: 1, bodyTimeout: 1 });
  const fetchBodies = () =>
    ["/headers", "/body"].map(async (path) => (await fetch(url + path, { dispatcher })).text());

  const observedBodies = Promise.all(new HttpObserver().run(fetchBodies));
  await expect.poll(() => responses.length).toBe(2);
  const codes = await Promise.all(fetchBodies().map((text) => text.catch((error) => error.cause.code)));
  expect(codes).toEqual(["UND_ERR_HEADERS_TIMEOUT", "UND_ERR_BODY_TIMEOUT"]);
  for (const response of responses) response.end("late");
  expect(await observedBodies).toEqual(["late", "late"]);
});

it("records a compressed error response and the request's credentials", async () => {
  const url = await startServer((_request, response) =>
    response.writeHead(429, { "Content-Encoding": "gzip", "Retry-After": "2" }).end(gzipSync("Too fast.")),
  );
  const observer = new HttpObserver();
  const headers = { authorization: "Bearer one", "x-api-key": "two" };
  expect(await (await observer.run(() => fetch(url, { headers }))).text()).toBe("Too fast.");
  expect(observer.errorResponse).toMatchObject({
    statusCode: 429,
    responseHeaders: { "retry-after": "2" },
    responseBody: "Too fast.",
  });
  expect([...observer.credentials]).toEqual(["one", "two"]);
});

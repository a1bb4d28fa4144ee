import { once } from "node:events";
import { createServer, request as sendRequest } from "node:http";
import { pipeline } from "node:stream";

/** Starts a round-robin load balancer with no health checks: a call routed to a host that is down gets 502. */
export async function startBalancer(hosts) {
  let callCount = 0;
  let isOffline = false;
  const server = createServer((request, response) => {
    const { url } = hosts[callCount++ % hosts.length];
    const failRequest = () => (response.headersSent ? response.destroy() : response.writeHead(502).end());
    if (!url || isOffline) return failRequest();
    const { method, headers } = request;
    const upstream = sendRequest(url + request.url, { method, headers }, (upstreamResponse) => {
      const { statusCode, headers } = upstreamResponse;
      pipeline(upstreamResponse, response.writeHead(statusCode, headers), () => {});
    });
    request.pipe(upstream.on("error", failRequest));
    response.on("close", () => response.writableFinished || upstream.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    /** Going offline disconnects every client, and answers all calls with 502. */
    setOffline(value) {
      isOffline = value;
      if (isOffline) server.closeAllConnections();
    },
    close() {
      server.close();
      server.closeAllConnections();
    },
  };
}

import { once } from "node:events";
import { createServer } from "node:net";

/** Returns a currently unused loopback port, for a server whose port must be known before it starts. */
export async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

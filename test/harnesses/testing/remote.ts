import { once } from "node:events";
import { createServer } from "node:http";
import { textOf } from "@midturn/protocol";
import { createClient } from "@midturn/sdk-client";
import { onTestFinished } from "vitest";
import { token } from "../../testing/serve.js";

export const createSessionOnHost = (host) => createClient({ url: host.url, token }).createSession();

export const getStepTexts = async (session) =>
  (await session.get()).transcript.flatMap(({ entry }) => (entry.case === "step" ? textOf(entry.value) : []));

export const callWorkerService = (url, method, token, body) =>
  fetch(`${url}/midturn.worker.v1.WorkerService/${method}`, {
    method: "POST",
    headers: { authorization: `Bearer ${token}`, "content-type": "application/json" },
    body: JSON.stringify(body),
  });

export async function startHttpServer() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  onTestFinished(() => server.close().closeAllConnections());
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

import { spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createConnectTransport } from "@connectrpc/connect-web";
import { createClient } from "@midturn/sdk-client";
import { expect, onTestFinished, test } from "vitest";
import {
  createFixture,
  getIds,
  recordSnapshots,
  waitUntil,
} from "../packages/sdk-client/src/testing/fixture.js";

async function findFreePort() {
  const server = createServer().listen(0, "127.0.0.1");
  await once(server, "listening");
  const { port } = server.address();
  await once(server.close(), "close");
  return port;
}

/**
 * Starts a host behind nginx, with nginx's default limits. Under `/fault/`, nginx applies `directives` instead of
 * proxying. `failNext(method)` sends the client's next call of `method` there.
 */
async function startProxiedHost(directives = "", clientOptions = {}) {
  const { server, other, startHeldTurn } = await createFixture();
  const { turn } = await startHeldTurn();
  const directory = mkdtempSync(join(tmpdir(), "midturn-nginx-"));
  // The workers of an nginx that runs as root have another user id.
  chmodSync(directory, 0o755);
  const port = await findFreePort();
  const temporaryPaths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"].map(
    (name) => `${name}_temp_path ${name};`,
  );
  const config = `daemon off; pid nginx.pid; events {}
    http {
      access_log off; ${temporaryPaths.join(" ")}
      server {
        listen 127.0.0.1:${port};
        location / { proxy_pass ${server.url}; proxy_http_version 1.1; proxy_buffering off; }
        location /fault/ { ${directives} }
      }
    }`;
  writeFileSync(join(directory, "nginx.conf"), config);
  const env = { PATH: `${process.env.PATH}:/usr/sbin` };
  const nginx = spawn("nginx", ["-p", directory, "-c", "nginx.conf", "-e", "error.log"], {
    env,
    stdio: "inherit",
  });
  await once(nginx, "spawn");
  const exited = once(nginx, "exit");
  onTestFinished(async () => {
    nginx.kill();
    await exited;
    rmSync(directory, { recursive: true });
  });
  const url = `http://127.0.0.1:${port}`;
  await waitUntil(() => fetch(url));

  const calledMethods = [];
  const faultyMethods = new Set();
  function recordingFetch(callUrl, init) {
    const method = callUrl.split("/").at(-1);
    calledMethods.push(method);
    return fetch(faultyMethods.delete(method) ? `${url}/fault/` : callUrl, init);
  }
  const transport =
    clientOptions.hasCustomTransport && createConnectTransport({ baseUrl: url, fetch: recordingFetch });
  const client = createClient({
    url,
    token: "secret",
    fetch: recordingFetch,
    transport: transport || undefined,
  });
  return {
    client,
    session: client.session("s"),
    turnId: turn.turnId,
    failNext: (method) => faultyMethods.add(method),
    countCalls: (method) => calledMethods.filter((name) => name === method).length,
    fetchQueueIds: async () => getIds((await other.get()).queue),
  };
}

const sendQueued = (session, id) => session.send(id, { id, mode: "queue" });
const createJsonDirectives = (status) =>
  `default_type application/json; return ${status} '{"message":"From a gateway"}';`;

test.for([{ hasCustomTransport: false }, { hasCustomTransport: true }])(
  "an attachment over client_max_body_size is refused once, and later sends succeed (%o)",
  async (clientOptions) => {
    const { session, turnId, countCalls, fetchQueueIds } = await startProxiedHost("", clientOptions);
    const largeMessage = session.send({ data: new Uint8Array(2_000_000) });
    const steer = session.steer(turnId, "left", { id: "steer" });
    await expect(largeMessage.answer()).rejects.toMatchObject({
      kind: "refused",
      reason: "limit_exceeded",
      message: "The host or a proxy responded with HTTP 413: the request is too large.",
    });
    await steer.acknowledged();
    expect([countCalls("SendMessage"), await fetchQueueIds()]).toEqual([1, ["steer"]]);
  },
);

test.for([
  ["return 400;", "http_error"],
  ["return 403;", "permission_denied"],
  ["return 404;", "http_error"],
  ["return 414;", "limit_exceeded"],
  ["return 415;", "http_error"],
  ["return 431;", "limit_exceeded"],
  [createJsonDirectives(413), "limit_exceeded"],
  ["default_type application/json; return 413 'not JSON';", "limit_exceeded"],
])("`%s` refuses a send or a stream once with %s", async ([directives, reason]) => {
  const { session, failNext, countCalls, fetchQueueIds } = await startProxiedHost(directives);
  failNext("SendMessage");
  const [first, second] = ["a", "b"].map((id) => sendQueued(session, id));
  await expect(first.acknowledged()).rejects.toMatchObject({ kind: "refused", reason });
  await second.acknowledged();
  expect([countCalls("SendMessage"), await fetchQueueIds()]).toEqual([2, ["b"]]);

  failNext("StreamSessions");
  await expect(second.answer()).rejects.toMatchObject({ kind: "refused", reason });
});

test.for([
  ["return 401;", "unauthenticated", "HTTP 401"],
  ["return 302 /sign-in?secret=1;", "redirected", "/sign-in. Redirects are not followed"],
  ["return 307 /midturn.v1.SessionService/SendMessage;", "redirected", "Redirects are not followed"],
])(
  "`%s` fails every queued send with %s, so that none overtakes the first",
  async ([directives, reason, text]) => {
    const { session, failNext, countCalls, fetchQueueIds } = await startProxiedHost(directives);
    const expected = { kind: "refused", reason, message: expect.stringContaining(text) };
    failNext("SendMessage");
    for (const message of ["a", "b"].map((id) => sendQueued(session, id)))
      await expect(message.acknowledged()).rejects.toMatchObject(expected);
    expect([countCalls("SendMessage"), await fetchQueueIds()]).toEqual([1, []]);

    failNext("StreamSessions");
    await expect(sendQueued(session, "c").answer()).rejects.toMatchObject(expected);
  },
);

test.for([
  "return 429;",
  createJsonDirectives(429),
  "return 408;",
  "return 444;",
  "return 500;",
  "return 502;",
  createJsonDirectives(503),
  "default_type text/html; return 200 '<h1>Maintenance</h1>';",
])("`%s` is retried in order, for sends and streams", async (directives) => {
  const { client, session, failNext, countCalls, fetchQueueIds } = await startProxiedHost(directives);
  for (const method of ["SendMessage", "StreamSessions", "WatchSessions"]) failNext(method);
  await Promise.all(["a", "b"].map((id) => sendQueued(session, id).acknowledged()));
  expect([countCalls("SendMessage"), await fetchQueueIds()]).toEqual([3, ["a", "b"]]);
  for (const liveView of [session.view, client.sessionList]) await recordSnapshots(liveView).waitUntilLive();
  expect([countCalls("StreamSessions"), countCalls("WatchSessions")]).toEqual([2, 2]);
});

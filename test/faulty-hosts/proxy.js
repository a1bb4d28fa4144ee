import { once } from "node:events";
import { createServer } from "node:http";
import { buffer } from "node:stream/consumers";
import { codeFromString, codeToHttpStatus } from "@connectrpc/connect/protocol-connect";

const endOfStreamFlag = 2;

/**
 * Starts a Connect JSON proxy in front of `hostUrl`, with the hooks of `fault`:
 * - `calls[Method](body, send)` handles a unary call. `send(body, method?, token?)` returns the host's JSON response.
 * - `onStreamOpen[Method](body, send)` can replace a stream's request. `onStreamClose[Method]` runs when it closes.
 * - `frames(frame, method, streamState)` returns the frames that replace `frame`. `streamState` is per stream.
 * - `reviver(value, key)` transforms each value of every response and frame, like a JSON reviver.
 */
export async function startProxy(fault, hostUrl, port) {
  const parseWithReviver = (text) =>
    JSON.parse(text, (key, value) => (fault.reviver ? fault.reviver(value, key) : value));

  async function handleRequest(request, response) {
    const { authorization, origin, "content-type": type } = request.headers;
    const [, service, name] = request.url.split("/");
    const post = (path, body, headers, signal) =>
      fetch(`${hostUrl}/${service}/${path}`, {
        method: "POST",
        body,
        signal,
        headers: { ...(authorization && { authorization }), ...(origin && { origin }), ...headers },
      });

    async function send(body, method = name, token = undefined) {
      const headers = {
        "content-type": "application/json",
        ...(token && { authorization: `Bearer ${token}` }),
      };
      return parseWithReviver(await (await post(method, JSON.stringify(body), headers)).text());
    }

    const bytes = await buffer(request);
    if (type !== "application/connect+json") {
      const body = parseJsonOrText(bytes);
      const responseBody = await (fault.calls?.[name] ?? fault.calls?.any ?? ((args) => send(args)))(
        body,
        send,
      );
      return response
        .writeHead(responseBody.code ? codeToHttpStatus(codeFromString(responseBody.code)) : 200, {
          "content-type": "application/json",
        })
        .end(JSON.stringify(responseBody));
    }

    const disconnectController = new AbortController();
    const requestBody = parseJsonOrText(bytes.subarray(5));
    response.once("close", () => {
      disconnectController.abort();
      fault.onStreamClose?.[name]?.(requestBody, send).catch(() => {});
    });
    const body = (await fault.onStreamOpen?.[name]?.(requestBody, send)) ?? requestBody;
    const stream = await post(
      name,
      encodeEnvelope(0, body),
      { "content-type": type },
      disconnectController.signal,
    );
    response.writeHead(200, { "content-type": type });
    const streamState = {};
    for await (const [flags, text] of decodeEnvelopes(stream.body)) {
      const frame = parseWithReviver(text);
      const frames =
        flags === endOfStreamFlag || !fault.frames ? [frame] : fault.frames(frame, name, streamState);
      for (const outputFrame of frames) response.write(encodeEnvelope(flags, outputFrame));
    }
    return response.end();
  }

  const server = createServer((request, response) =>
    handleRequest(request, response).catch(() => response.destroy()),
  );
  await once(server.listen(port, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}

function encodeEnvelope(flags, json) {
  const bytes = Buffer.concat([Buffer.of(flags, 0, 0, 0, 0), Buffer.from(JSON.stringify(json))]);
  bytes.writeUInt32BE(bytes.length - 5, 1);
  return bytes;
}

async function* decodeEnvelopes(stream) {
  let pending = Buffer.alloc(0);
  for await (const chunk of stream) {
    pending = Buffer.concat([pending, chunk]);
    while (pending.length >= 5 && pending.length >= 5 + pending.readUInt32BE(1)) {
      const end = 5 + pending.readUInt32BE(1);
      yield [pending[0], pending.subarray(5, end).toString()];
      pending = pending.subarray(end);
    }
  }
}

// Invalid JSON is forwarded as a JSON string, which the host also rejects.
function parseJsonOrText(bytes) {
  try {
    return JSON.parse(bytes);
  } catch {
    return bytes.toString();
  }
}

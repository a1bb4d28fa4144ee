import { once } from "node:events";
import { createServer } from "node:http";
import { text as readText } from "node:stream/consumers";
import { EventSourceParserStream } from "eventsource-parser/stream";

const getContentText = (content) =>
  typeof content === "string" ? content : (content ?? []).map((part) => part.text ?? "").join("\n");

/** Returns the text in a Chat Completions chunk or a Messages event. */
const getDeltaText = (data) => data.choices?.[0]?.delta.content ?? data.delta?.text ?? "";

/** Creates the record of a request. `status` and the response fields are set as the server responds. */
function createRecord(body) {
  const messages = JSON.parse(body).messages.map(({ role, content }) => ({
    role,
    text: getContentText(content),
  }));
  const isSummary = messages.some(({ text }) => text.startsWith("<conversation>"));
  return { messages, isSummary, status: undefined, error: undefined, responseText: "", usage: {} };
}

/**
 * Starts a loopback proxy that records each streaming model request to `serverUrl`, with the server's response.
 * It changes no body and no event data.
 */
export async function startRecordingProxy(serverUrl) {
  const requests = [];
  let pendingHold;

  async function forwardRequest(request, response) {
    const abortController = new AbortController();
    const closed = once(response, "close").then(() => abortController.abort());
    const body = await readText(request);
    const record = createRecord(body);
    requests.push(record);
    const upstream = await fetch(serverUrl + request.url, {
      method: "POST",
      headers: { "content-type": "application/json" },
      body,
      signal: abortController.signal,
    });
    record.status = upstream.status;
    response.writeHead(upstream.status, { "content-type": upstream.headers.get("content-type") });
    if (!upstream.ok) {
      record.error = await upstream.text();
      return response.end(record.error);
    }

    let hold = pendingHold;
    pendingHold = undefined;
    async function waitForRelease(position) {
      if (hold?.position !== position) return;
      const released = Promise.withResolvers();
      hold.resolve({ record, closed, release: released.resolve });
      hold = undefined;
      await Promise.race([released.promise, closed]);
    }

    response.flushHeaders();
    await waitForRelease("beforeFirstToken");
    const events = upstream.body
      .pipeThrough(new TextDecoderStream())
      .pipeThrough(new EventSourceParserStream());
    for await (const { event, data } of events) {
      abortController.signal.throwIfAborted();
      const parsed = data === "[DONE]" ? {} : JSON.parse(data);
      record.responseText += getDeltaText(parsed);
      Object.assign(record.usage, parsed.message?.usage, parsed.usage);
      response.write(`${event ? `event: ${event}\n` : ""}data: ${data}\n\n`);
      if (record.responseText) await waitForRelease("afterFirstToken");
    }
    response.end();
  }

  const server = createServer((request, response) =>
    forwardRequest(request, response).catch((error) => response.destroy(error)),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");

  return {
    url: `http://127.0.0.1:${server.address().port}`,
    requests,
    /**
     * Pauses the next HTTP 200 response at `position`: "beforeFirstToken" (only the headers are sent) or
     * "afterFirstToken". Resolves there with `{ record, release, closed }`. `closed` resolves when the response closes.
     */
    holdNextResponse(position) {
      pendingHold = { position, ...Promise.withResolvers() };
      return pendingHold.promise;
    },
    async close() {
      server.closeAllConnections();
      await once(server.close(), "close");
    },
  };
}

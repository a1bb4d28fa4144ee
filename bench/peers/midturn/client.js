import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { encodeEnvelope } from "@connectrpc/connect/protocol";
import { SessionService, textOf } from "@midturn/protocol";
import { fetchBody, openResponse } from "../http.js";

export const token = "benchmark";

const { createSession, sendMessage, getSession, streamSessions } = SessionService.method;
const envelopeBytes = 5;
const encodeRequest = ({ input }, fields) => toBinary(input, create(input, fields));

export function connectClient(url) {
  const postRequest = (sendRequest, method, contentType, body) =>
    sendRequest(`${url}/${SessionService.typeName}/${method.name}`, {
      headers: { authorization: `Bearer ${token}`, "content-type": contentType },
      body,
    });
  const callUnary = (method, fields) =>
    postRequest(fetchBody, method, "application/proto", encodeRequest(method, fields));
  const sendText = (sessionId, messageId, text) =>
    callUnary(sendMessage, { sessionId, messageId, content: [{ part: { case: "text", value: text } }] });

  async function streamAnswer(sessionId, onText, onCaughtUp) {
    const request = encodeEnvelope(0, encodeRequest(streamSessions, { sessions: [{ sessionId }] }));
    const response = await postRequest(openResponse, streamSessions, "application/connect+proto", request);
    let chunks = [];
    let bufferedLength = 0;
    let requiredLength = envelopeBytes;
    response.on("data", (chunk) => {
      chunks.push(chunk);
      bufferedLength += chunk.length;
      while (bufferedLength >= requiredLength) {
        const bytes = chunks.length > 1 ? Buffer.concat(chunks) : chunks[0];
        const end = envelopeBytes + bytes.readUInt32BE(1);
        if (bufferedLength < end) {
          [chunks, requiredLength] = [[bytes], end];
          return;
        }
        const { events, caughtUp } = fromBinary(streamSessions.output, bytes.subarray(envelopeBytes, end));
        for (const { event } of events) if (event.case === "textDelta") onText(event.value.text);
        if (caughtUp) onCaughtUp?.();
        [chunks, bufferedLength, requiredLength] = [
          bufferedLength > end ? [bytes.subarray(end)] : [],
          bufferedLength - end,
          envelopeBytes,
        ];
      }
    });
    return () => response.destroy();
  }

  return {
    send: sendText,
    follow: streamAnswer,
    async begin(sessionId) {
      await callUnary(createSession, { sessionId });
      await sendText(sessionId, "opening", "Begin.");
    },
    async accepted(sessionId) {
      const { queue } = fromBinary(getSession.output, await callUnary(getSession, { sessionId }));
      return queue.slice(1).map(textOf);
    },
    async replay(sessionId, onText) {
      const caughtUp = Promise.withResolvers();
      const disconnect = await streamAnswer(sessionId, onText, caughtUp.resolve);
      await caughtUp.promise;
      disconnect();
    },
  };
}

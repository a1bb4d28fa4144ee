const headerTerminator = "\r\n\r\n";

/** Encodes a JSON-RPC message with a `Content-Length` header, as in the Language Server Protocol. */
export function encodeFrame(message: object): string {
  const body = JSON.stringify(message);
  return `Content-Length: ${Buffer.byteLength(body)}${headerTerminator}${body}`;
}

/**
 * Decodes a stream of messages in the format of `encodeFrame`.
 *
 * @throws Error if a header has no `Content-Length`, or a body is not JSON.
 */
export async function* decodeFrames(input: AsyncIterable<Buffer>): AsyncGenerator<object> {
  let chunks: Buffer[] = [];
  let bufferedBytes = 0;
  /** The size of the incomplete frame, if its header has been read. It avoids a copy for each chunk of the body. */
  let frameBytes = 0;
  for await (const chunk of input) {
    chunks.push(chunk);
    bufferedBytes += chunk.length;
    if (bufferedBytes < frameBytes) continue;

    let buffer = Buffer.concat(chunks);
    for (frameBytes = 0; buffer.includes(headerTerminator); frameBytes = 0) {
      const bodyStart = buffer.indexOf(headerTerminator) + headerTerminator.length;
      const bodyBytes = /Content-Length: *(\d+)/i.exec(buffer.toString("latin1", 0, bodyStart))?.[1];
      if (!bodyBytes) throw new Error("A JSON-RPC frame has no Content-Length header.");
      frameBytes = bodyStart + Number(bodyBytes);
      if (buffer.length < frameBytes) break;
      yield JSON.parse(buffer.toString("utf8", bodyStart, frameBytes));
      buffer = buffer.subarray(frameBytes);
    }
    [chunks, bufferedBytes] = [[buffer], buffer.length];
  }
}

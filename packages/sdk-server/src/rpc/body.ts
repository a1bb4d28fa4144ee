// Connect reads a body with no timeout, decompresses any number concurrently, and reports a malformed one as
// `internal`. So the host reads and validates each body first, and passes only valid ones to Connect.
import { promisify } from "node:util";
import { gunzip } from "node:zlib";
import type { DescMethod } from "@bufbuild/protobuf";
import { base64Decode } from "@bufbuild/protobuf/wire";
import { Code, ConnectError, type HandlerContext } from "@connectrpc/connect";
import { SessionService } from "@midturn/protocol";
import pLimit from "p-limit";
import { encodeEnvelope } from "../connect-internals.js";
import { getMaxRequestBytes, getMaxRequestValues, type HostLimits, type PayloadKind } from "../limits.js";
import { createMalformedRequestError, createRefusal, quoteText, RefusalError } from "../refusal.js";
import { checkEncoding, isJsonType } from "./encoding.js";
import type { RequestContext } from "./request-context.js";

const { answerInput, createSession, sendMessage, steer, updateMessage } = SessionService.method;
const payloadKindByMethod = new Map<DescMethod, PayloadKind>([
  [answerInput, "answer"],
  [createSession, "history"],
  [sendMessage, "message"],
  [steer, "message"],
  [updateMessage, "message"],
]);
const envelopeBytes = 5;
/** The number of body bytes that must arrive within each `bodyTimeoutMs`. */
const bytesPerTimeout = 64 * 1024;
/** Limits concurrency to 1, because a body can expand 1000 times before its decompressed size is counted. */
const limitDecompression = pLimit(1);

/** Reads and validates a request body. Returns the decompressed body for Connect to decode. */
export async function readBody(
  requestContext: RequestContext,
  { method, requestMethod, requestHeader: headers, url }: HandlerContext,
  limits: HostLimits,
): Promise<Uint8Array | undefined> {
  const payloadKind = payloadKindByMethod.get(method) ?? "none";
  const maxBytes = getMaxRequestBytes(limits, payloadKind);

  async function validateMessage(
    encodedMessage: Uint8Array,
    encoding: string | null,
    isJson: boolean,
  ): Promise<Uint8Array> {
    const message =
      encoding && encoding !== "identity"
        ? await decompressMessage(requestContext, encodedMessage, encoding, maxBytes)
        : encodedMessage;
    checkEncoding(method.input, message, isJson, {
      maxValues: getMaxRequestValues(limits, payloadKind),
      maxImportEntries: payloadKind === "history" ? limits.maxImportEntries : 0,
    });
    return message;
  }

  if (requestMethod === "GET") {
    if (url.length > maxBytes) throw createTooLargeError(url.length, maxBytes);
    requestContext.reserveBytes(url.length);
    const query = new URL(url).searchParams;
    await validateMessage(getQueryMessage(query), query.get("compression"), query.get("encoding") === "json");
    return undefined;
  }

  const body = await bufferBody(requestContext, maxBytes, limits.bodyTimeoutMs);
  const contentType = headers.get("content-type")?.toLowerCase() ?? "";
  const isJson = isJsonType(contentType);
  if (!/^application\/(connect|grpc)/.test(contentType))
    return validateMessage(body, requestContext.body.encoding, isJson);

  const [flags = 0] = body;
  if (body.length < envelopeBytes || flags > 1 || body.readUInt32BE(1) !== body.length - envelopeBytes)
    throw createMalformedRequestError("expected exactly one message, in an envelope with the correct length");
  const encoding = flags ? (headers.get("connect-content-encoding") ?? headers.get("grpc-encoding")) : null;
  if (flags && !encoding)
    throw createMalformedRequestError(
      "the envelope is flagged as compressed, but the encoding header is missing",
    );
  return encodeEnvelope(0, await validateMessage(body.subarray(envelopeBytes), encoding, isJson));
}

function bufferBody(requestContext: RequestContext, maxBytes: number, timeoutMs: number): Promise<Buffer> {
  async function readChunks(timer: NodeJS.Timeout): Promise<Buffer> {
    if (requestContext.body.length > maxBytes)
      throw createTooLargeError(requestContext.body.length, maxBytes);
    const chunks: Uint8Array[] = [];
    let length = 0;
    let nextRefreshLength = bytesPerTimeout;
    for await (const chunk of requestContext.body.chunks) {
      if (requestContext.isTimedOut) break;
      length += chunk.length;
      if (length > maxBytes) throw createTooLargeError(`at least ${length}`, maxBytes);
      requestContext.reserveBytes(chunk.length);
      chunks.push(chunk);
      if (length < nextRefreshLength) continue;
      nextRefreshLength = length + bytesPerTimeout;
      timer.refresh();
    }
    return Buffer.concat(chunks);
  }

  return new Promise((resolve, reject) => {
    const timer = setTimeout(() => {
      requestContext.isTimedOut = true;
      const message = `Request body timed out: less than 64 KiB received in bodyTimeoutMs (${timeoutMs}).`;
      reject(new ConnectError(message, Code.DeadlineExceeded));
    }, timeoutMs);
    readChunks(timer)
      // Any other error means that the client disconnected.
      .then(resolve, (error) =>
        reject(error instanceof RefusalError ? error : ConnectError.from(error, Code.Canceled)),
      )
      .finally(() => clearTimeout(timer));
  });
}

async function decompressMessage(
  requestContext: RequestContext,
  bytes: Uint8Array,
  encoding: string,
  maxBytes: number,
): Promise<Uint8Array> {
  if (encoding !== "gzip")
    throw new ConnectError(
      `Unsupported content encoding ${quoteText(encoding)}: expected gzip or identity.`,
      Code.Unimplemented,
    );
  return limitDecompression(async () => {
    const message = await promisify(gunzip)(bytes, { maxOutputLength: maxBytes }).catch((error) => {
      if (error.code !== "ERR_BUFFER_TOO_LARGE") throw createMalformedRequestError("it is not valid gzip");
      throw createTooLargeError(`over ${maxBytes}`, maxBytes);
    });
    requestContext.reserveBytes(message.length);
    return message;
  });
}

function getQueryMessage(query: URLSearchParams): Uint8Array {
  const text = query.get("message") ?? "";
  try {
    return query.get("base64") === "1" ? base64Decode(text) : Buffer.from(text);
  } catch {
    throw createMalformedRequestError("the message query parameter is not valid base64");
  }
}

function createTooLargeError(size: number | string, maxBytes: number): RefusalError {
  return createRefusal(
    "limit_exceeded",
    `The request has ${size} bytes; the limit for this method is ${maxBytes}.`,
  );
}

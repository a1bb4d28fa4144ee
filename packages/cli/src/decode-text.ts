import { UserError } from "./user-error.js";

const BOM_BYTES = 2;

/** Returns the UTF-16 encoding that the byte order mark of `bytes` declares, or else UTF-8. */
export function getTextEncoding(bytes: Uint8Array): "utf-8" | "utf-16le" | "utf-16be" {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return "utf-16le";
  return bytes[0] === 0xfe && bytes[1] === 0xff ? "utf-16be" : "utf-8";
}

/**
 * Decodes UTF-8, or UTF-16 with a byte order mark.
 *
 * @throws UserError that names `source`, if `bytes` is not valid text in that encoding.
 */
export function decodeText(bytes: Uint8Array, source: string): string {
  return createDecoder(bytes, source)(bytes, false);
}

/** Like `decodeText`, for a stream. A chunk can end in the middle of a character. */
export async function* decodeTextStream(
  chunks: AsyncIterable<Uint8Array>,
  source: string,
): AsyncGenerator<string> {
  let decode: ReturnType<typeof createDecoder> | undefined;
  let pending: Uint8Array = new Uint8Array();
  for await (const chunk of chunks) {
    pending = Buffer.concat([pending, chunk]);
    if (!decode && pending.length < BOM_BYTES) continue;
    decode ??= createDecoder(pending, source);
    yield decode(pending, true);
    pending = new Uint8Array();
  }
  yield (decode ?? createDecoder(pending, source))(pending, false);
}

function createDecoder(
  firstBytes: Uint8Array,
  source: string,
): (bytes: Uint8Array, stream: boolean) => string {
  const decoder = new TextDecoder(getTextEncoding(firstBytes), { fatal: true });
  const createError = (cause: string) =>
    new UserError(
      `${source}: expected UTF-8, or UTF-16 with a byte order mark, but found ${cause}. Convert it to UTF-8, for example with iconv.`,
    );
  return (bytes, stream) => {
    let text: string;
    try {
      text = decoder.decode(bytes, { stream });
    } catch {
      throw createError("an invalid byte sequence");
    }
    // UTF-16 without a byte order mark is often valid UTF-8.
    if (text.includes("\0")) throw createError("a NUL character");
    return text;
  };
}

/**
 * Creates a function that passes through the chunks of a text stream, but buffers a trailing high surrogate until
 * the next chunk. A lone surrogate cannot be encoded as UTF-8, so it can be neither stored nor sent.
 */
export function createSurrogateBuffer(): (chunk: string) => string {
  let highSurrogate = "";
  return (chunk) => {
    const text = highSurrogate + chunk;
    const endsInHighSurrogate = (text.charCodeAt(text.length - 1) & 0xfc00) === 0xd800;
    highSurrogate = endsInHighSurrogate ? text.slice(-1) : "";
    return endsInHighSurrogate ? text.slice(0, -1) : text;
  };
}

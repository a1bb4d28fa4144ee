import type { Readable } from "node:stream";

/**
 * Yields the lines of a UTF-8 stream. Only a line feed ends a line: `node:readline` also splits at U+2028 and
 * U+2029, which JSON allows unescaped inside a string.
 */
export async function* readLines(stream: Readable): AsyncGenerator<string> {
  let partialLine = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const lines: string[] = chunk.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop() ?? "";
    yield* lines;
  }
  if (partialLine) yield partialLine;
}

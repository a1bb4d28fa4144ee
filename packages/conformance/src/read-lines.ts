import type { Readable } from "node:stream";

/**
 * Calls `onLine` for each line of a UTF-8 stream, including an unterminated last line. Splits only at LF, whereas
 * `node:readline` also splits at U+2028 and U+2029, which JSON strings can contain unescaped.
 */
export function readLines(stream: Readable, onLine: (line: string) => void): void {
  let partialLine = "";
  stream.setEncoding("utf8");
  stream.on("data", (chunk: string) => {
    const lines = chunk.split("\n");
    lines[0] = partialLine + lines[0];
    partialLine = lines.pop() ?? "";
    for (const line of lines) onLine(line);
  });
  stream.on("end", () => {
    if (partialLine) onLine(partialLine);
  });
}

import { randomBytes } from "node:crypto";

/** Generates about `byteCount` bytes of multilingual text, with quotes and control characters that JSON escapes. */
export function generateText(byteCount) {
  const line = 'She said "grüß dich", 你好 and 👋, then\twrote C:\\notes.\n';
  return line.repeat(Math.ceil(byteCount / Buffer.byteLength(line))).trim();
}

/** Input sizes. `count` is the number of sessions, turns or waiting messages. */
export const inputs = {
  small: { text: generateText(50), file: randomBytes(1000), count: 3, deltas: 10, iterations: 21 },
  large: {
    text: generateText(500_000),
    file: randomBytes(10_000_000),
    count: 900,
    deltas: 100_000,
    iterations: 3,
  },
};

import { parseKey, StdinBuffer } from "@earendil-works/pi-tui";

/** A key press. `key` is its name, such as `enter` or `ctrl+a`, and `sequence` is what the terminal sent. */
export interface KeyInput {
  readonly key: string;
  readonly sequence: string;
}

/** A key press, or pasted text. */
export type Input = KeyInput | { readonly text: string };

// The Esc key and the start of an escape sequence differ only in what follows within this time.
const ESCAPE_TIMEOUT_MS = 100;

// pi-tui names the first of these `enter`, and the second, which is Esc pressed twice, `ctrl+alt+[`.
const keyNameOverrides = new Map([
  ["\n", "ctrl+j"],
  ["\x1b\x1b", "escape"],
]);

/** Creates a parser for chunks of terminal input, which can be split anywhere. A paste is never parsed as keys. */
export function createKeyReader(onInput: (input: Input) => void): (chunk: string) => void {
  const buffer = new StdinBuffer({ timeout: ESCAPE_TIMEOUT_MS, escapeTimeout: ESCAPE_TIMEOUT_MS });
  buffer.on("paste", (text) => onInput({ text: text.replace(/\r\n?/g, "\n") }));
  buffer.on("data", (sequence) =>
    onInput({ key: keyNameOverrides.get(sequence) ?? parseKey(sequence) ?? "", sequence }),
  );
  return (chunk) => buffer.process(chunk);
}

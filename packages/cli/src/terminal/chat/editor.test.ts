import { expect, test, vi } from "vitest";
import { createEditor } from "./editor.js";
import { createKeyReader } from "./keys.js";

/** Sends `keys` to the editor, and returns its text with `|` typed at the cursor. */
function typeKeys(keys, editor = createEditor()) {
  createKeyReader((input) => ("text" in input ? editor.insertText(input.text) : editor.handleKey(input)))(
    `${keys}|`,
  );
  return editor.getText();
}

const [up, down, right, left] = ["A", "B", "C", "D"].map((letter) => `\x1b[${letter}`);

test.for([
  ["a👩‍👩‍👧\x7f", "a|"],
  [`e\u0301世${left}${left}${right}`, "e\u0301|世"],
  ["one two  \x17", "one |"],
  ["one two\x01\x1bf\x0b\x01\x19", " two|one"],
  ["ab\x1b[H\x1b[3~", "|b"],
  ["one two\x1b[1;5D", "one |two"],
  [`世界世界\x1b\rabcd${up}`, "世界|世界\nabcd"],
  [`long line\nab\x01${up}\x05${down}`, "long line\nab|"],
  ["a\x1b[15~\x1b[Zb", "ab|"],
  ["a\nb", "a\nb|"],
  ["\x1b[200~\ta\x1b[31m\x03\x1b[201~", "\ta\x1b[31m\x03|"],
])("%j produces %j", ([keys, expected]) => {
  expect(typeKeys(keys)).toBe(expected);
});

test("a row that tabs widen is wrapped, with the cursor after its last character", () => {
  const editor = createEditor();
  editor.setText("\t\t\tone two three");
  expect(editor.computeLayout(20, 5)).toMatchObject({
    rows: ["            one two", "three"],
    row: 1,
    column: 5,
  });
});

test("the history keeps the draft when an older entry is submitted instead", () => {
  const editor = createEditor();
  editor.addToHistory("old");
  expect(typeKeys(`draft${up}${up}${down}`, editor)).toBe("draft|");
  expect(typeKeys(up, editor)).toBe("old|");
  editor.addToHistory(editor.getText());
  editor.setText("");
  expect(typeKeys(up, editor)).toBe("draft||");
});

test("keys and pastes are parsed across chunk boundaries, and a lone Esc after a timeout", async () => {
  const inputs = [];
  const readChunk = createKeyReader((input) => inputs.push(input));
  for (const character of "\x1b[A\x1b[200~a\r\nb\x1b[\x1b[201~\r\x1b") readChunk(character);
  expect(inputs).toMatchObject([{ key: "up" }, { text: "a\nb\x1b[" }, { key: "enter" }]);
  await vi.waitFor(() => expect(inputs.at(-1)).toMatchObject({ key: "escape" }), 20_000);
});

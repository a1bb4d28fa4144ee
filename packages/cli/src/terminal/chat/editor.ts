import {
  CURSOR_MARKER,
  type EditorTheme,
  ProcessTerminal,
  stripTerminalSequences,
  Editor as TuiEditor,
  TuiMainScreen,
  visibleWidth,
  wrapTextWithAnsi,
} from "@earendil-works/pi-tui";
import { createInputHistory } from "./history.js";
import type { KeyInput } from "./keys.js";
import { escapeForDisplay } from "./wrap.js";

/** The chat's multi-line input. */
export interface Editor {
  getText(): string;
  /** Replaces the text, and moves the cursor to its end. */
  setText(text: string): void;
  insertText(text: string): void;
  /** Applies a printable character or an editing key. Ignores other keys. */
  handleKey(input: KeyInput): void;
  addToHistory(text: string): void;
  /** Returns up to `maxRows` escaped rows around the cursor, and the cursor's position in them. */
  computeLayout(
    width: number,
    maxRows: number,
  ): { rows: string[]; row: number; column: number; isScrolled: boolean };
}

const verticalOffsets = new Map<string, 1 | -1>([
  ["up", -1],
  ["ctrl+p", -1],
  ["down", 1],
  ["ctrl+n", 1],
]);
const arrowKeys = { up: "\x1b[A", down: "\x1b[B", left: "\x1b[D" };
const ignoredKeys = ["enter", "pageUp", "pageDown"];

// pi-tui rewrites tabs and carriage returns, and renders other control characters unescaped. So it is given
// the 32 noncharacters from U+FDD0, which Unicode reserves for internal use, instead of the C0 controls.
const FIRST_NONCHARACTER = 0xfdd0;
const shiftCodeUnit = (offset: number) => (character: string) =>
  String.fromCharCode(character.charCodeAt(0) + offset);
const encodeControls = (text: string) => text.replace(/[^\n -\uffff]/g, shiftCodeUnit(FIRST_NONCHARACTER));
const decodeControls = (text: string) => text.replace(/[\ufdd0-\ufdef]/g, shiftCodeUnit(-FIRST_NONCHARACTER));

/** Replaces the top and bottom borders with the number of rows scrolled out of view on that side. */
class BorderlessEditor extends TuiEditor {
  protected override renderTopBorder(_width: number, hiddenRowCount: number): string {
    return `${hiddenRowCount}`;
  }

  protected override renderBottomBorder(_width: number, hiddenRowCount: number): string {
    return `${hiddenRowCount}`;
  }
}

/** Creates an empty `Editor`. */
export function createEditor(): Editor {
  // The screen is never started: the editor only reads its height. The theme styles only borders and autocompletion.
  const editor = new BorderlessEditor(new TuiMainScreen(new ProcessTerminal()), {} as EditorTheme);
  editor.focused = true;
  const history = createInputHistory();
  const getText = () => decodeControls(editor.getText());
  let currentWidth = 80;

  function renderRows() {
    // pi-tui reserves one column for the cursor.
    const [hiddenAbove, ...rows] = editor.render(currentWidth + 1);
    const hiddenBelow = rows.pop();
    return { rows, hasRowsAbove: hiddenAbove !== "0", hasRowsBelow: hiddenBelow !== "0" };
  }

  function moveVertically(offset: 1 | -1) {
    const { rows, hasRowsAbove, hasRowsBelow } = renderRows();
    const hasHiddenRows = offset < 0 ? hasRowsAbove : hasRowsBelow;
    if (hasHiddenRows || rows[findCursor(rows).row + offset] !== undefined) {
      editor.handleInput(offset < 0 ? arrowKeys.up : arrowKeys.down);
      return moveToColumn(findCursor(rows).column);
    }
    const text = history.navigate(offset, getText());
    if (text !== undefined) editor.setText(encodeControls(text));
  }

  // pi-tui keeps the cursor's string index across rows, which is too far right in a row of wide characters.
  function moveToColumn(column: number) {
    while (findCursor(renderRows().rows).column > column) editor.handleInput(arrowKeys.left);
  }

  return {
    getText,
    setText(text) {
      history.add("");
      editor.setText(encodeControls(text));
    },
    insertText: (text) => editor.insertTextAtCursor(encodeControls(text)),
    handleKey({ key, sequence }) {
      const offset = verticalOffsets.get(key);
      if (offset) moveVertically(offset);
      else if (!ignoredKeys.includes(key)) editor.handleInput(sequence);
    },
    addToHistory: history.add,
    computeLayout(width, maxRows) {
      currentWidth = width;
      const rendered = renderRows();
      // Escaping can widen a row, so wrap it again.
      const rows = rendered.rows.flatMap((row) => wrapTextWithAnsi(escapeRow(row), width));
      const cursor = findCursor(rows);
      const firstRow = Math.max(0, cursor.row - maxRows + 1);
      return {
        rows: rows.slice(firstRow, firstRow + maxRows).map(stripTerminalSequences),
        row: cursor.row - firstRow,
        column: cursor.column,
        isScrolled: rendered.hasRowsAbove || firstRow > 0,
      };
    },
  };
}

function findCursor(rows: readonly string[]): { row: number; column: number } {
  const row = rows.findIndex((text) => text.includes(CURSOR_MARKER));
  return { row, column: visibleWidth(rows[row]?.split(CURSOR_MARKER)[0] ?? "") };
}

/** Removes pi-tui's styling and padding from `row`, and escapes the text. Keeps the cursor marker. */
function escapeRow(row: string): string {
  const parts = row
    .split(CURSOR_MARKER)
    .map((part) => escapeForDisplay(decodeControls(stripTerminalSequences(part))));
  return parts.join(CURSOR_MARKER).trimEnd();
}

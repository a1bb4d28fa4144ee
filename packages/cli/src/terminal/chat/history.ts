/** The input history. Unlike pi-tui's, it keeps surrounding whitespace, and never discards an unsent draft. */
export interface InputHistory {
  /** Ends navigation, and appends `text` unless it is blank or equals the last entry. */
  add(text: string): void;
  /** Stores `currentText` at the current position, and returns the entry `offset` away, if there is one. */
  navigate(offset: 1 | -1, currentText: string): string | undefined;
}

/** Creates an empty `InputHistory`. */
export function createInputHistory(): InputHistory {
  const entries: string[] = [];
  // During navigation: an editable copy of the entries, followed by the draft.
  let navigation: { texts: string[]; index: number } | undefined;

  return {
    add(text) {
      if (text.trim() && entries.at(-1) !== text) entries.push(text);
      const { texts = [], index } = navigation ?? {};
      navigation = undefined;
      // If an older entry was submitted instead of the draft, keep the draft as an entry.
      const draft = index === texts.length - 1 ? "" : (texts.at(-1) ?? "");
      if (draft.trim()) entries.push(draft);
    },
    navigate(offset, currentText) {
      navigation ??= { texts: [...entries, currentText], index: entries.length };
      const text = navigation.texts[navigation.index + offset];
      if (text === undefined) return undefined;
      navigation.texts[navigation.index] = currentText;
      navigation.index += offset;
      return text;
    },
  };
}

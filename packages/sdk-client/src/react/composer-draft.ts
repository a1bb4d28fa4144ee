import type { ComposerDraft, DraftStorage } from "./draft-storage.js";

/** An empty draft. */
export const EMPTY_DRAFT: ComposerDraft = { text: "", files: [] };

/** Returns the composer's draft for a session. */
export function readComposerDraft(storage: DraftStorage, sessionId: string): ComposerDraft {
  return storage.find("box", sessionId, "") ?? EMPTY_DRAFT;
}

/** Updates the composer's draft for a session. A draft with no text, files or options is removed. */
export function writeComposerDraft(
  storage: DraftStorage,
  sessionId: string,
  change: Partial<ComposerDraft>,
): void {
  const { text, files, options = {} } = { ...readComposerDraft(storage, sessionId), ...change };
  if (text === "" && files.length + Object.keys(options).length === 0) storage.remove("box", sessionId, "");
  else storage.put("box", { sessionId, id: "", text, files, options });
}

/** Inserts `draft` before the composer's current draft. Its options override the current ones. */
export function prependComposerDraft(storage: DraftStorage, sessionId: string, draft: ComposerDraft): void {
  const current = readComposerDraft(storage, sessionId);
  const text = [draft.text, current.text.trim() && current.text].filter(Boolean).join("\n\n");
  const otherFiles = current.files.filter(({ id }) => !draft.files.some((file) => file.id === id));
  writeComposerDraft(storage, sessionId, {
    text,
    files: [...draft.files, ...otherFiles],
    options: { ...current.options, ...draft.options },
  });
}

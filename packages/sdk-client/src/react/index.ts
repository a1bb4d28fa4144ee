export { type Composer, useComposer } from "./composer.js";
export type { Draft, DraftFile } from "./draft.js";
export type { Edit, Unsent } from "./draft-storage.js";
export { type Editor, useEditor } from "./editor.js";
export { usePageVisible, useSession, useSessionList } from "./live.js";
export { forgetDrafts, resumeUnsent, type StorageOptions } from "./stored-drafts.js";

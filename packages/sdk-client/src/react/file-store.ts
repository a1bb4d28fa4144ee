import { createStore, del, get, set } from "idb-keyval";

/** Attachment bytes, cached in memory and persisted in IndexedDB. */
export interface FileStore {
  /** Returns a file that was added with `put` or `load`. */
  get(id: string): Blob | undefined;
  /** Loads files into memory. Skips a file that cannot be read. */
  load(files: readonly { id: string }[]): Promise<void>;
  /** Adds the file to memory synchronously, even if persisting it fails. */
  put(id: string, file: Blob): Promise<void>;
  delete(id: string): Promise<void>;
}

/** Creates a `FileStore` in the database `databaseName`, or in memory only if that is null. */
export function createFileStore(databaseName: string | null): FileStore {
  const cache = new Map<string, Blob>();
  const store = databaseName === null ? undefined : createStore(databaseName, "files");

  async function loadFile({ id }: { id: string }) {
    const file = cache.get(id) ?? (store && (await get<Blob>(id, store)));
    if (file) cache.set(id, file);
  }

  return {
    get: (id) => cache.get(id),
    async load(files) {
      await Promise.allSettled(files.map(loadFile));
    },
    async put(id, file) {
      cache.set(id, file);
      if (store) await set(id, file, store);
    },
    async delete(id) {
      cache.delete(id);
      if (store) await del(id, store);
    },
  };
}

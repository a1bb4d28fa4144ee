import { useSyncExternalStore } from "react";

/** A setting that survives a reload and is shared between tabs. */
export interface StoredSetting {
  get(): string | undefined;
  set(value: string | undefined): void;
  subscribe(listener: () => void): () => void;
}

/** Creates a setting in localStorage. If storage is disabled, it is kept in memory. */
export function createStoredSetting(name: string): StoredSetting {
  const key = `midturn-console:${name}`;
  const listeners = new Set<() => void>();
  let value = ignoreStorageError(() => localStorage.getItem(key));

  function updateValue(newValue: string | undefined) {
    value = newValue;
    for (const listener of listeners) listener();
  }

  addEventListener("storage", (event) => {
    if (event.key === key || event.key === null) updateValue(event.newValue ?? undefined);
  });
  return {
    get: () => value ?? undefined,
    set(newValue) {
      ignoreStorageError(() =>
        newValue === undefined ? localStorage.removeItem(key) : localStorage.setItem(key, newValue),
      );
      updateValue(newValue);
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

/** Subscribes to a setting and returns its value. */
export function useStoredSetting({ subscribe, get }: StoredSetting): string | undefined {
  return useSyncExternalStore(subscribe, get);
}

function ignoreStorageError<T>(access: () => T): T | undefined {
  try {
    return access();
  } catch {
    return undefined;
  }
}

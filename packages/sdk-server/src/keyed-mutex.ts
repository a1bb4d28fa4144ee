/** Runs `task` after every earlier task with the same `key` has settled, and returns its result. */
export type KeyedMutex = <Result>(key: string, task: () => Promise<Result>) => Promise<Result>;

/** Creates an in-process mutex for each key. A key with no pending task uses no memory. */
export function createKeyedMutex(): KeyedMutex {
  const lastTaskByKey = new Map<string, Promise<unknown>>();
  return async (key, task) => {
    const result = lastTaskByKey.get(key)?.then(task, task) ?? task();
    lastTaskByKey.set(key, result);
    try {
      return await result;
    } finally {
      if (lastTaskByKey.get(key) === result) lastTaskByKey.delete(key);
    }
  };
}

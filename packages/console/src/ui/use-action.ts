import { useCallback, useState } from "react";

/** Runs an asynchronous action, and stores its error for display. */
export type RunAction = (action: () => Promise<unknown>) => void;

/** Returns a `RunAction` and the error of its latest action. */
export function useAction(): [RunAction, Error | undefined] {
  const [error, setError] = useState<Error>();
  const runAction = useCallback<RunAction>((action) => {
    setError(undefined);
    action().catch(setError);
  }, []);
  return [runAction, error];
}

import { createRefusal } from "../refusal.js";

/** Rejects with a refusal if the caller's permission to read a session was revoked. */
export type PermissionCheck = () => Promise<void>;

/**
 * Runs `recheck` every `intervalMs`, and calls `onRefusal` if it rejects or is still pending at the next
 * interval. Returns a function that stops the checks.
 */
export function startPermissionChecks(
  recheck: PermissionCheck,
  intervalMs: number,
  onRefusal: (error: unknown) => void,
): () => void {
  let isPending = false;
  const timer = setInterval(() => {
    if (isPending)
      return onRefusal(
        createRefusal("unavailable", `The permission check timed out after reauthorizeMs (${intervalMs}).`),
      );
    isPending = true;
    recheck().then(() => (isPending = false), onRefusal);
  }, intervalMs);
  return () => clearInterval(timer);
}

import type { KeyboardEvent } from "react";
import type { Routing } from "../routing.js";

/** Whether an input method handles the key. Safari ends the composition first, and reports `keyCode` 229. */
export function isComposing({ nativeEvent }: KeyboardEvent): boolean {
  return nativeEvent.isComposing || nativeEvent.keyCode === 229;
}

/** Returns the routing for a send shortcut, or undefined for any other key. */
export function getRoutingForKey({
  key,
  ctrlKey,
  metaKey,
  shiftKey,
  altKey,
}: KeyboardEvent): Routing | undefined {
  if (key !== "Enter") return undefined;
  if (ctrlKey || metaKey) return { mode: shiftKey ? "interrupt" : "steer" };
  if (shiftKey) return undefined;
  return altKey ? { mode: "queue" } : {};
}

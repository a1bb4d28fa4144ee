import { type FocusEvent, useLayoutEffect, useRef } from "react";

/** Focuses the composer, except on touch devices, where the virtual keyboard would cover the transcript. */
export function focusComposer(): void {
  if (!matchMedia("(pointer: coarse)").matches) document.getElementById("message-box")?.focus();
}

/**
 * Returns props for a container whose controls can be removed. If the focused control is removed, the focus moves
 * to the composer instead of the document body.
 */
export function useFocusFallback(): { onFocus(event: FocusEvent): void } {
  const focusedElement = useRef<Element>(undefined);
  useLayoutEffect(() => {
    if (!focusedElement.current || focusedElement.current.isConnected) return;
    focusedElement.current = undefined;
    if (document.activeElement === document.body) focusComposer();
  });
  return {
    onFocus({ target }) {
      focusedElement.current = target;
    },
  };
}

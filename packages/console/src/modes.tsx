import type { ReactNode } from "react";

const isApplePlatform = /Mac|iPhone|iPad/.test(navigator.userAgent);
const keySymbols: Record<string, string> = isApplePlatform
  ? { Meta: "⌘", Alt: "⌥", Shift: "⇧", Enter: "↵" }
  : { Control: "Ctrl", Shift: "⇧", Enter: "↵" };
const primaryModifier = isApplePlatform ? "Meta" : "Control";

/** The send modes for a running turn. `keys` must match the shortcuts of `useComposer`. */
export const sendModes = [
  {
    mode: "steer",
    title: "Steer",
    help: "Joins the running turn at its next step. No work is lost.",
    icon: "steer",
    tone: "active",
    keys: `${primaryModifier}+Enter`,
  },
  {
    mode: "queue",
    title: "Queue",
    help: "Waits for its own turn. Edit, reorder or hold it until then.",
    icon: "queue",
    tone: "waiting",
    keys: "Alt+Enter",
  },
  {
    mode: "interrupt",
    title: "Stop and send",
    help: "Ends the running turn, keeps what it did, and runs at once.",
    icon: "interrupt",
    tone: "attention",
    keys: `${primaryModifier}+Shift+Enter`,
  },
] as const;

/** Renders a key combination given in `aria-keyshortcuts` syntax. */
export function KeyboardShortcut({ keys }: { keys: string }): ReactNode {
  return (
    <kbd>
      {keys
        .split("+")
        .map((key) => keySymbols[key] ?? key)
        .join(" ")}
    </kbd>
  );
}

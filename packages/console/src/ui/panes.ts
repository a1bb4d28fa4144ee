import { useEffect, useRef, useState, useSyncExternalStore } from "react";
import { createStoredSetting, useStoredSetting } from "./stored-setting.js";

/** The visibility of the three panes. On a narrow screen, only `activePane` is visible. */
export interface Panes {
  readonly activePane: "sessions" | "chat" | "inspector";
  readonly isInspecting: boolean;
  showSessions(): void;
  showChat(): void;
  toggleInspector(): void;
}

const inspectorSetting = createStoredSetting("inspector");
// Must match the breakpoint in layout.css.
const wideScreenQuery = matchMedia("(min-width: 1180px)");

/** Returns the pane state. On a wide screen, the inspector is open by default. */
export function usePanes(): Panes {
  const isWide = useSyncExternalStore(subscribeToResize, () => wideScreenQuery.matches);
  const isClosed = useStoredSetting(inspectorSetting) === "closed";
  const [activePane, setActivePane] = useState<Panes["activePane"]>("chat");
  const isInspecting = isWide ? !isClosed : activePane === "inspector";

  // The button that switched panes may have been removed, so move the focus after the render.
  const pendingFocusId = useRef<string>(undefined);
  useEffect(() => {
    if (pendingFocusId.current) document.getElementById(pendingFocusId.current)?.focus();
    pendingFocusId.current = undefined;
  });

  function showPane(pane: Panes["activePane"], focusId: string) {
    if (pane !== activePane) pendingFocusId.current = focusId;
    setActivePane(pane);
  }

  return {
    activePane: isWide ? "chat" : activePane,
    isInspecting,
    showSessions: () => showPane("sessions", "close-sessions"),
    showChat: () => showPane("chat", "open-sessions"),
    toggleInspector() {
      if (isWide) inspectorSetting.set(isClosed ? undefined : "closed");
      else setActivePane(isInspecting ? "chat" : "inspector");
      pendingFocusId.current = isInspecting ? "open-inspector" : "close-inspector";
    },
  };
}

function subscribeToResize(listener: () => void) {
  wideScreenQuery.addEventListener("change", listener);
  return () => wideScreenQuery.removeEventListener("change", listener);
}

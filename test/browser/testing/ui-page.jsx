import { createClient } from "@midturn/sdk-client";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";

export const client = createClient({
  url: "/",
  token: new URLSearchParams(location.search).get("token"),
  retry: { maxDelayMs: 200 },
});

export function renderPage(Chat) {
  createRoot(document.body.appendChild(document.createElement("div"))).render(
    <StrictMode>
      <Chat />
    </StrictMode>,
  );
}

/** A composer with assistant-ui's keys: Enter sends, and Ctrl+Shift+Enter steers. */
export function Form({ onSend, onSteer }) {
  function handleKey({ key, ctrlKey, currentTarget: input }) {
    if (key !== "Enter") return;
    void (ctrlKey ? onSteer : onSend)(input.value);
    input.value = "";
  }
  return <input aria-label="Message" onKeyDown={handleKey} />;
}

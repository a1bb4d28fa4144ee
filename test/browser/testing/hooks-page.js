// A page that uses the hooks with their default options. One client serves every user, as in a single-page app.
import { createClient } from "@midturn/sdk-client";
import { resumeUnsent, useComposer, useEditor, useSession } from "@midturn/sdk-client/react";
import { createElement } from "react";
import { createRoot } from "react-dom/client";

const parameters = new URLSearchParams(location.search);
let user = parameters.get("user");
// Without a user, the cookie authenticates. `globalThis.tokenVersion` simulates token rotation.
const getToken = () => (user ? `${user}.${globalThis.tokenVersion ?? parameters.get("version")}` : "");
const client = createClient({
  url: parameters.get("host"),
  token: parameters.get("token") ?? getToken,
  retry: { giveUpAfterMs: 0, maxDelayMs: 200 },
});
const session = client.session("shared");
const root = createRoot(document.body.appendChild(document.createElement("div")));

function Chat() {
  const { outbox, connection } = useSession(session);
  const composer = useComposer(session);
  globalThis.composer = composer;
  globalThis.editor = useEditor(session);
  globalThis.state = {
    connection,
    text: composer.text,
    files: composer.files.map(({ name }) => name),
    refused: composer.refused.map(({ text }) => text),
    outbox: outbox.map(({ parts, status }) => `${parts[0]} ${status}`),
    error: composer.error?.message,
  };
  return createElement("textarea", composer.inputProps);
}

globalThis.setUser = (name) => {
  user = name;
};
globalThis.remount = (key) => root.render(createElement(Chat, { key }));
globalThis.resumeUnsent = () => resumeUnsent(client);
globalThis.remount("initial");

import { createClient } from "@midturn/sdk-client";
import { type UIMessage, validateUIMessages } from "ai";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { Chat } from "./chat.js";

const parameters = new URLSearchParams(location.hash.slice(1));
const client = createClient({ url: "/", token: parameters.get("token") ?? "" });

function App() {
  const [chat, setChat] = useState<{ id: string; history?: UIMessage[] }>({
    id: parameters.get("chat") ?? "main",
  });
  const [importError, setImportError] = useState("");

  async function importHistory(file: File) {
    const history = await validateUIMessages({ messages: JSON.parse(await file.text()) });
    const id = crypto.randomUUID();
    parameters.set("chat", id);
    location.hash = parameters.toString();
    setChat({ id, history });
  }

  return (
    <>
      <label>
        Import a useChat history
        <input
          type="file"
          accept=".json"
          onChange={({ target: { files } }) =>
            files?.[0] &&
            importHistory(files[0]).then(
              () => setImportError(""),
              (error) => setImportError(error.message),
            )
          }
        />
      </label>
      {importError && <p role="alert">{importError}</p>}
      <Chat client={client} {...chat} />
    </>
  );
}

createRoot(document.getElementById("root") as HTMLElement).render(<App />);

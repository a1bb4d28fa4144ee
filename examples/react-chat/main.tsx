import { createClient } from "@midturn/sdk-client";
import { createRoot } from "react-dom/client";
import { Chat } from "./chat.js";

// A real application gets the token from its own sign-in.
const token = sessionStorage.getItem("token") ?? prompt("The host's token") ?? "";
const client = createClient({ url: "/", token });
const root = createRoot(document.getElementById("root") as HTMLElement);

try {
  root.render(<Chat session={await client.createSession({ id: "react-chat" })} />);
  sessionStorage.setItem("token", token);
} catch (error) {
  sessionStorage.removeItem("token");
  root.render(<p role="alert">{(error as Error).message}</p>);
}

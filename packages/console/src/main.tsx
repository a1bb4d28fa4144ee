import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { AuthenticatedApp } from "./sign-in.js";
import { applyTheme } from "./ui/theme.js";

applyTheme();
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <AuthenticatedApp />
  </StrictMode>,
);

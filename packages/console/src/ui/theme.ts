import { createStoredSetting } from "./stored-setting.js";

const themeSetting = createStoredSetting("theme");
const darkSchemeQuery = matchMedia("(prefers-color-scheme: dark)");

/** Applies the stored theme now and whenever it changes. The default is the system theme. */
export function applyTheme(): void {
  const updateDocument = () => {
    document.documentElement.dataset.theme = themeSetting.get() ?? "system";
  };
  themeSetting.subscribe(updateDocument);
  updateDocument();
}

/** Toggles between light and dark. Selecting the system's theme removes the stored override. */
export function toggleTheme(): void {
  const systemTheme = darkSchemeQuery.matches ? "dark" : "light";
  const nextTheme = (themeSetting.get() ?? systemTheme) === "dark" ? "light" : "dark";
  themeSetting.set(nextTheme === systemTheme ? undefined : nextTheme);
}

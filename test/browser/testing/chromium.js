import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

const executableNames = ["chromium", "chromium-browser", "google-chrome", "google-chrome-stable"];

/** Launches the browser at `CHROMIUM`, or else the first on `PATH`, with background networking disabled. */
export function launchChromium() {
  const directories = (process.env.PATH ?? "").split(delimiter);
  const discoveredPath = executableNames
    .flatMap((name) => directories.map((directory) => join(directory, name)))
    .find(existsSync);
  const executablePath = process.env.CHROMIUM || discoveredPath;
  if (!executablePath) throw new Error("Found no Chromium on PATH. Install it, or set CHROMIUM to its path.");
  const offlineFlags = ["--disable-background-networking", "--disable-component-update", "--disable-sync"];
  return chromium.launch({
    executablePath,
    args: [...offlineFlags, "--disable-quic", "--disable-gpu", "--no-first-run"],
  });
}

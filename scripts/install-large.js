// Installs the large third-party harnesses (about 2.6 GB) at their pinned versions.
import { execSync } from "node:child_process";

execSync("npm ci --ignore-scripts --no-audit --no-fund --loglevel=error", {
  cwd: new URL("../packages/harnesses/large", import.meta.url),
  stdio: "inherit",
});

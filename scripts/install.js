// Installs the dependencies unless they are newer than the lock file, so that `npm start` and
// `npm test` work on a fresh clone and start quickly afterwards.
import { execSync } from "node:child_process";
import { statSync } from "node:fs";

const getModifiedTime = (path) => statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? 0;

if (getModifiedTime("node_modules/.package-lock.json") < getModifiedTime("package-lock.json")) {
  execSync("npm ci --include=dev --no-audit --no-fund --loglevel=error", { stdio: ["ignore", 2, 2] });
}

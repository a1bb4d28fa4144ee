// Builds the repository if it has never been built, because `prepare` is the only script that npm runs
// before it packs a git dependency. npm also runs it on every install, which must not wait for a rebuild.
import { execSync } from "node:child_process";
import { existsSync } from "node:fs";

const lastBuildOutput = "packages/cli/dist/console-page/index.html";

if (!existsSync(lastBuildOutput)) execSync("npm run --silent build", { stdio: ["ignore", 2, 2] });

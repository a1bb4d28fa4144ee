import { fileURLToPath } from "node:url";
import { defaultExclude, defineConfig } from "vitest/config";

const packagesPath = fileURLToPath(new URL("packages", import.meta.url));

const testDirectories = ["packages/*/src", "test"];

function createProject(name: string, suffixes: string[], settings: object = {}) {
  const include = testDirectories.flatMap((directory) =>
    suffixes.map((suffix) => `${directory}/**/*${suffix}.test.ts`),
  );
  return { extends: true as const, test: { name, include, ...settings } };
}

export default defineConfig({
  resolve: {
    // Tests import the other packages' source, so that stack traces show source lines.
    alias: [
      {
        find: /^@midturn\/protocol\/(midturn\/.*)\.js$/,
        replacement: `${packagesPath}/protocol/src/gen/$1.ts`,
      },
      { find: /^@midturn\/([\w-]+)(\/[\w-]+)?$/, replacement: `${packagesPath}/$1/src$2/index.ts` },
    ],
  },
  test: {
    testTimeout: 60_000,
    hookTimeout: 60_000,
    expect: { poll: { timeout: 30_000 } },
    // Tests mostly wait for other processes. On two cores, the default is one worker.
    maxWorkers: 2,
    projects: [
      // These tests need only Node.
      createProject("quick", [""], {
        exclude: [...defaultExclude, "**/*.{system,tty,slow,large}.test.ts", "test/{browser,packages}/**"],
      }),
      // These tests need PostgreSQL, curl, grpcurl, Python or tmux, or take minutes.
      createProject("system", [".system", ".tty"]),
      // These tests need the same programs, and exceed the time budget of CI.
      createProject("slow", [".slow"]),
      // These tests need the harnesses that `npm run install:large` installs.
      createProject("large", [".large"]),
      // These tests need git and the npm registry.
      createProject("packages", [], {
        include: ["test/packages/*.test.ts"],
        testTimeout: 600_000,
        hookTimeout: 600_000,
      }),
      createProject("browser", [], {
        include: ["test/browser/**/*.test.ts"],
        testTimeout: 300_000,
      }),
    ],
  },
});

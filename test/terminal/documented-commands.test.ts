// Checks that no documented command fetches Midturn from npm: it is unpublished, so anyone can register its names.
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";

const root = fileURLToPath(new URL("../..", import.meta.url));
const readText = (path) => readFileSync(join(root, path), "utf8");
const { dependencies, devDependencies } = JSON.parse(readText("package.json"));
const isOwnPackage = (name) => /^(midturn$|midturn@|@midturn\/)/.test(name);
const isDependency = (name) => Object.hasOwn({ ...dependencies, ...devDependencies }, name);

const runnerPattern = /\b(?:npx|pnpx|bunx|npm (?:exec|x)|(?:pnpm|yarn) dlx)((?: +[\w@./=:^-]+)+)/g;
const installerPattern = /\b(?:npm|pnpm|yarn|bun) (?:install|i|add)((?: +[\w@./=:^+#-]+)+)/g;

/** Returns the commands in `text` that can fetch an unintended package from the registry. */
function findUnsafeCommands(text) {
  const joinedText = text.replace(/\\\r?\n/g, " ");
  const findMatches = (pattern, isUnsafe) =>
    [...joinedText.matchAll(pattern)]
      .filter(([, args]) => isUnsafe(args.trim().split(/ +/)))
      .map(([command]) => command);
  return [
    // A runner fetches the package that has the command's name, even with --no, unless it is installed.
    ...findMatches(runnerPattern, (args) => {
      const name = args.find((arg) => !arg.startsWith("-")) ?? "";
      return isOwnPackage(name) || !isDependency(name);
    }),
    ...findMatches(installerPattern, (args) => args.some(isOwnPackage)),
  ];
}

it.each([
  ["npx midturn chat", true],
  ["npx --no midturn chat", true],
  ["npm exec -- midturn", true],
  ["npx @midturn/cli", true],
  ["npx buf lint", true],
  ["npm install pg \\\n  @midturn/sdk-server", true],
  ["pnpm add -g midturn@latest", true],
  ["npx vitest run", false],
  ["npm install ./vendor/midturn-protocol-0.1.0.tgz", false],
  ["node_modules/.bin/midturn chat", false],
])("classifies %j as unsafe: %s", (command, isUnsafe) => {
  expect(findUnsafeCommands(`Run \`${command}\`.`)).toHaveLength(isUnsafe ? 1 : 0);
});

it("finds no unsafe command in the docs, the examples, the action or the source", () => {
  const paths = globSync(
    [
      "*.{md,yml}",
      ".github/**/*.{md,yml}",
      "{docs,examples,packages,proto,scripts,site,bench}/**/*.{md,ts,tsx,js,py,sh,html,proto}",
    ],
    { cwd: root, exclude: ["**/node_modules", "**/dist", "**/*.test.ts"] },
  );
  expect(paths).toEqual(
    expect.arrayContaining(["README.md", "action.yml", join("packages/cli/src/main.ts")]),
  );
  expect(
    paths.flatMap((path) => findUnsafeCommands(readText(path)).map((command) => `${path}: ${command}`)),
  ).toEqual([]);
});

import { copyFileSync, mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { fileURLToPath } from "node:url";
import { expect, it } from "vitest";
import { runProgram } from "./testing/program.js";
import { createTemporaryDirectory } from "./testing/serve.js";

const root = fileURLToPath(new URL("..", import.meta.url));
const packages = ["protocol", "sdk-client", "sdk-server", "harnesses", "conformance", "console", "cli"];
const nodeModuleNames = ["node:fs", "node:fs/promises", "fs"];

/** The imports that docs/architecture.md allows in each directory. */
const allowedImportsByDirectory = {
  "protocol/src": [],
  "sdk-client/src": ["protocol"],
  "sdk-server/src": ["protocol", ...nodeModuleNames],
  "harnesses/src": ["protocol", "sdk-server", ...nodeModuleNames],
  "conformance/src": ["protocol", ...nodeModuleNames],
  "cli/src": [...packages.filter((name) => name !== "console"), ...nodeModuleNames],
  "console/src": ["protocol", "sdk-client"],
};

const formatImport = (from, name = "thing") => `import { ${name} } from "${from}";`;

function listImports(directory, allowedImports) {
  const otherPackages = packages.filter((name) => !directory.startsWith(name));
  return [
    ...nodeModuleNames.map((name) => [formatImport(name), allowedImports.includes(name)]),
    ...otherPackages.flatMap((name) => [
      [formatImport(`@midturn/${name}`), allowedImports.includes(name)],
      [formatImport(`@midturn/${name}/part`), allowedImports.includes(name)],
      [`await import("@midturn/${name}");`, allowedImports.includes(name)],
      [`export * from "@midturn/${name}/part";`, allowedImports.includes(name)],
      [formatImport(`../../${name}/src/index.js`), false],
      [formatImport(`../../${name}/dist/index.js`), false],
    ]),
  ].map(([source, isAllowed]) => ({ directory, source, isAllowed }));
}

it("rejects exactly the imports that violate the package dependency order", async () => {
  const imports = [
    ...Object.entries(allowedImportsByDirectory).flatMap(([directory, allowedImports]) =>
      listImports(directory, allowedImports),
    ),
    // The conformance suite has its own event reducer, so that it can detect a bug in the protocol package's.
    ...["applyEvent", "foldEvents", "getEntrySortKey"].map((name) => ({
      directory: "conformance/src",
      source: formatImport("@midturn/protocol", name),
      isAllowed: false,
    })),
  ].map((importCase, index) => ({
    ...importCase,
    path: `packages/${importCase.directory}/file-${index}.ts`,
  }));
  const cwd = createTemporaryDirectory();
  for (const name of ["biome.json", ".gitignore"]) copyFileSync(join(root, name), join(cwd, name));
  for (const { path, source } of imports) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), source);
  }

  const args = ["lint", "--reporter=github", "--max-diagnostics=none"];
  const { stdout } = await runProgram(join(root, "node_modules/.bin/biome"), args, { cwd }).exited;
  const errors = stdout.match(/^::error title=\S+\/(noRestrictedImports|noNodejsModules),.*/gm) ?? [];
  const isRejected = ({ path }) => errors.some((error) => error.includes(path));
  const misclassifiedImports = imports.filter(
    (importCase) => isRejected(importCase) === importCase.isAllowed,
  );
  expect(misclassifiedImports.map(({ directory, source }) => `${directory}: ${source}`)).toEqual([]);
});

it.each([
  [{ "cli/src/a/x": "../b/x.js", "cli/src/b/y": "../a/y.js" }, "Import cycle"],
  [{ "sdk-server/src/store/x": "../rules/x.js" }, "may not import"],
  [{ "sdk-server/src/session/x": "../rpc/x.js" }, "may not import"],
  [{ "sdk-server/src/rules/x": "@connectrpc/connect" }, "may not import"],
])("check-imports.js rejects the type imports %j", async (files, expectedError) => {
  const cwd = createTemporaryDirectory();
  for (const [name, specifier] of Object.entries(files)) {
    const path = join(cwd, `packages/${name}.ts`);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `import type { Value } from "${specifier}";`);
  }
  const result = await runProgram(process.execPath, [join(root, "scripts/check-imports.js")], { cwd }).exited;
  expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining(expectedError) });
});

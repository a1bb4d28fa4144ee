import { join } from "node:path";
import ts from "typescript";
import { readText, root } from "../../../site/repository.js";
import { isTypeChecked, snippets } from "./snippets.js";

const largeHarnessDirectory = "packages/harnesses/large";
const largePackages = Object.keys(JSON.parse(readText(`${largeHarnessDirectory}/package.json`)).dependencies);

/** Whether a snippet imports a package that only `npm run install:large` installs. */
export const importsLargePackage = ({ code }) => largePackages.some((name) => code.includes(`from "${name}`));

/** The manual's snippets that the compiler checks. */
export const typedSnippets = snippets.filter(isTypeChecked);

/** Returns the compiler errors of the snippets. Each snippet is a separate module. */
export function findTypeErrors(snippetsToCheck) {
  const files = new Map(
    snippetsToCheck.map((snippet, index) => {
      // The virtual path determines import resolution. The large harnesses' directory is CommonJS.
      const path = importsLargePackage(snippet)
        ? `${largeHarnessDirectory}/snippet-${index}.mts`
        : `snippet-${index}.${snippet.language}`;
      return [ts.normalizePath(join(root, path)), snippet];
    }),
  );
  const { options } = ts.convertCompilerOptionsFromJson(
    {
      ...JSON.parse(readText("tsconfig.base.json")).compilerOptions,
      ...{ composite: false, isolatedDeclarations: false, rootDir: root, noEmit: true },
      ...{ jsx: "react-jsx", allowJs: true, checkJs: true, moduleDetection: "force" },
    },
    root,
  );
  const host = ts.createCompilerHost(options);
  host.getCurrentDirectory = () => root;
  host.readFile = (path) => {
    const snippet = files.get(path);
    return snippet ? `${snippet.given ?? ""}\n${snippet.code}` : ts.sys.readFile(path);
  };
  const program = ts.createProgram([...files.keys()], options, host);
  return [...files].flatMap(([path, { location }]) =>
    ts
      .getPreEmitDiagnostics(program, program.getSourceFile(path))
      .map(({ messageText }) => `${location}: ${ts.flattenDiagnosticMessageText(messageText, " ")}`),
  );
}

import { readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";
import { Application, Converter, OptionDefaults } from "typedoc";
import { listFiles, readText, root } from "../repository.js";

const entryPointPattern = /\/src(\/[\w-]+)?\/index\.ts$/;

/** Returns the source file of each entry point that a package exports. */
function findEntryPoints() {
  return readdirSync(join(root, "packages")).flatMap((directory) => {
    const { exports = {} } = JSON.parse(readText(`packages/${directory}/package.json`));
    return listFiles(`packages/${directory}/src`, entryPointPattern).filter((path) => {
      const [, subpath = ""] = entryPointPattern.exec(path);
      return `.${subpath}` in exports || "./*" in exports;
    });
  });
}

/** Renders one page for each entry point. Throws on an export that has no doc comment. */
export async function renderSdkReference(scratchDirectory) {
  const app = await Application.bootstrapWithPlugins({
    plugin: ["typedoc-plugin-markdown"],
    entryPoints: findEntryPoints().map((path) => join(root, path).replaceAll(sep, "/")),
    tsconfig: join(root, "site/tsconfig.sdk.json"),
    out: scratchDirectory,
    readme: "none",
    logLevel: "Warn",
    disableSources: true,
    excludeExternals: true,
    blockTags: [...OptionDefaults.blockTags, "@generated"],
    excludeTags: ["@generated"],
    validation: { notDocumented: true, notExported: false, invalidLink: true },
    requiredToBeDocumented: ["Class", "Enum", "Function", "Interface", "TypeAlias", "Variable"],
    groupOrder: ["Functions", "Classes", "Interfaces", "Type Aliases", "Enumerations", "Variables", "*"],
    sort: ["kind", "source-order"],
    router: "module",
    flattenOutputFiles: true,
    hidePageHeader: true,
    hideBreadcrumbs: true,
    useHTMLAnchors: true,
    sanitizeComments: true,
    parametersFormat: "table",
    propertiesFormat: "table",
    enumMembersFormat: "table",
    typeDeclarationFormat: "table",
    tableColumnSettings: { hideModifiers: true, hideOverrides: true, hideInherited: true, hideSources: true },
  });
  app.converter.on(Converter.EVENT_RESOLVE_BEGIN, ({ project }) => {
    for (const module of project.children) module.name = module.name.replace("/src", "");
  });
  const project = await app.convert();
  if (project) app.validate(project);
  if (app.logger.hasErrors() || app.logger.hasWarnings())
    throw new Error("typedoc reported the errors above.");
  await app.generateOutputs(project);
  return project.children.map(({ name }) => {
    const file = `${name.replaceAll("/", ".")}.md`;
    const page = readFileSync(join(scratchDirectory, file), "utf8");
    return { name: `@midturn/${name}`, file, text: page.replace("# ", "# @midturn/") };
  });
}

import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, posix } from "node:path";
import mermaid from "mermaid";
import { formatCode, formatFencedBlock, joinBlocks, replaceLinks } from "./markdown.js";
import { root } from "./repository.js";

const diagramPattern = /^```mermaid\n([\s\S]*?)^```$/gm;
const unlistedNamePattern = /^(\.|node_modules$|dist$|README\.md$)/;
const languages = {
  ".js": "js",
  ".ts": "ts",
  ".tsx": "tsx",
  ".json": "json",
  ".proto": "proto",
  ".py": "py",
  ".html": "html",
};

// Keeps sequence diagrams narrower than the page's content column.
mermaid.initialize({
  sequence: { wrap: true, width: 140, actorMargin: 40, diagramMarginX: 8, mirrorActors: false },
});

/** Returns a page's path in the site source. A directory's README is its index. */
export const getStagedPath = (path) => path.replace(/(^|\/)README\.md$/, "$1index.md");

/**
 * Writes VitePress's source. The site has the repository's layout, so that relative links work in both.
 * Each file or directory of the repository that a page links to also becomes a page.
 */
export async function stageSource(files, directory) {
  function writeFile(path, content) {
    mkdirSync(dirname(join(directory, path)), { recursive: true });
    writeFileSync(join(directory, path), content);
  }

  const pages = new Map([...files].filter(([path]) => path.endsWith(".md")));
  for (const [path, content] of files) writeFile(`public/${path}`, content);

  function ensurePage(target, from) {
    if (files.has(target)) return target;
    if (!existsSync(join(root, target))) throw new Error(`${from} links to ${target}, which doesn't exist.`);
    if (statSync(join(root, target)).isDirectory()) {
      const index = posix.join(target, "README.md");
      if (!pages.has(index) && !existsSync(join(root, index))) pages.set(index, renderDirectoryPage(target));
      return pages.has(index) ? index : ensurePage(index, from);
    }
    const content = readFileSync(join(root, target));
    writeFile(`public/${target}`, content);
    if (/\.(png|svg)$/.test(target)) {
      writeFile(target, content);
      return target;
    }
    const path = target.endsWith(".md") ? target : `${target}.md`;
    pages.set(path, path === target ? `${content}` : renderSourcePage(target, `${content}`));
    return path;
  }

  // A Map's iterator also visits the pages that are added during the loop.
  for (const [path, page] of pages) {
    const pageDirectory = posix.dirname(path);
    const pageWithLinks = replaceLinks(page, (link) => {
      const target = ensurePage(posix.join(pageDirectory, link), path);
      return `./${posix.relative(pageDirectory, getStagedPath(target))}`;
    });
    let rendered = pageWithLinks;
    for (const [index, [block, text]] of [...pageWithLinks.matchAll(diagramPattern)].entries()) {
      const name = `${posix.basename(path, ".md")}-${index + 1}.svg`;
      const { svg } = await mermaid.render("diagram", text);
      writeFile(`${pageDirectory}/${name}`, svg);
      rendered = rendered.replace(block, () => renderFigure(name, svg, text));
    }
    writeFile(getStagedPath(path), rendered);
  }
}

const noSearchFrontMatter = "---\nsearch: false\naside: false\n---";

function renderDirectoryPage(path) {
  const names = readdirSync(join(root, path)).filter((name) => !unlistedNamePattern.test(name));
  return joinBlocks(
    noSearchFrontMatter,
    `# ${formatCode(path)}`,
    names.map((name) => `- [${formatCode(name)}](${name})`).join("\n"),
  );
}

function renderSourcePage(path, text) {
  return joinBlocks(
    noSearchFrontMatter,
    `# ${formatCode(path)}`,
    formatFencedBlock(languages[posix.extname(path)] ?? "text", text),
  );
}

function renderFigure(file, svg, text) {
  const width = Math.ceil(/viewBox="\S+ \S+ (\S+)/.exec(svg)[1]);
  return joinBlocks(
    `<div class="diagram" tabindex="0"><img src="./${file}" alt="A diagram, whose text follows" style="--width: ${width}px"></div>`,
    `::: details The diagram as text\n${formatFencedBlock("text", text)}\n:::`,
  );
}

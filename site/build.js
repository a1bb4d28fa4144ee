// Builds the docs site into site/dist. Fails on a dead link.
import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { build } from "vitepress";
import { findDeadLinks } from "./dead-links.js";
import { renderLlmsTxt } from "./llms.js";
import { appendCaseLinks } from "./reference/requirements.js";
import { manualPages, readText, referenceFiles, root } from "./repository.js";
import { groupSections } from "./sections.js";
import { getStagedPath, stageSource } from "./stage.js";

const scratchDirectory = join(root, ".cache/site");
rmSync(scratchDirectory, { recursive: true, force: true });

const files = new Map([
  ...manualPages.map((path) => [path, appendCaseLinks(readText(path))]),
  ...referenceFiles.map((path) => [path, readText(path)]),
]);
const sections = groupSections(new Map([...files].filter(([path]) => path.endsWith(".md"))));
await stageSource(files.set("llms.txt", renderLlmsTxt(sections)), join(scratchDirectory, "source"));

const sidebar = sections.map(({ title, pages }, index) => ({
  text: title,
  collapsed: index > 0,
  items: pages.map((page) => ({ text: page.title, link: `/${getStagedPath(page.path)}` })),
}));
writeFileSync(join(scratchDirectory, "sidebar.json"), JSON.stringify(sidebar));
await build(join(root, "site"));

const deadLinks = findDeadLinks(join(root, "site/dist"));
if (deadLinks.length > 0) throw new Error(`Dead links:\n${deadLinks.join("\n")}`);
console.log("The site is in site/dist. To read it: npx vitepress preview site");

import { existsSync } from "node:fs";
import { join, posix } from "node:path";
import { expect, it } from "vitest";
import { findLinks, stripFencedBlocks, toSlug } from "../../site/markdown.js";
import { manualPages, readText, root } from "../../site/repository.js";

const links = manualPages.flatMap((page) =>
  findLinks(readText(page)).map(({ path, anchor }) => ({
    page,
    target: path ? posix.join(posix.dirname(page), path) : page,
    anchor,
  })),
);

function listAnchors(page) {
  return [...stripFencedBlocks(readText(page)).matchAll(/^#+ (.*)|<a id="(.*?)"/gm)].map(
    ([, heading, id]) => id ?? toSlug(heading),
  );
}

it("has no dead link", () => {
  const lacksAnchor = ({ target, anchor }) => anchor && !listAnchors(target).includes(anchor);
  expect(links.filter((link) => !existsSync(join(root, link.target)) || lacksAnchor(link))).toEqual([]);
});

it("links every page from the README, directly or indirectly", () => {
  const reachablePages = new Set(["README.md"]);
  for (const sourcePage of reachablePages)
    for (const { page, target } of links) if (page === sourcePage) reachablePages.add(target);
  expect(manualPages.filter((page) => page.startsWith("docs/") && !reachablePages.has(page))).toEqual([]);
});

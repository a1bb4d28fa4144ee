const fencedBlockPattern = /(^ *(`{3,}).*\n[\s\S]*?^ *\2$)/gm;
const linkPattern = /\]\((?![a-z]+:)([^)#\s]*)(?:#([^)\s]*))?\)/g;

/** Returns a heading's anchor, as GitHub computes it. */
export function toSlug(heading) {
  return heading
    .toLowerCase()
    .replace(/[^\w -]/g, "")
    .replaceAll(" ", "-");
}

/** Removes the fenced blocks from a page. */
export const stripFencedBlocks = (page) => page.replace(fencedBlockPattern, "");

/** Returns a page's first heading, as plain text. */
export const getTitle = (page) => /^# (.*)/m.exec(page)[1].replace(/[`\\]/g, "");

/** Returns a page's relative links. `path` is empty in a link to the page itself. */
export function findLinks(page) {
  return [...stripFencedBlocks(page).matchAll(linkPattern)].map(([, path, anchor]) => ({ path, anchor }));
}

/** Changes the path of each relative link to another file. */
export function replaceLinks(page, replace) {
  return page.replace(
    new RegExp(`${fencedBlockPattern.source}|${linkPattern.source}`, "gm"),
    (match, _, __, path, anchor) => (path ? `](${replace(path)}${anchor ? `#${anchor}` : ""})` : match),
  );
}

/** Joins blocks with blank lines, and omits falsy ones. */
export const joinBlocks = (...parts) =>
  `${parts
    .flat(Infinity)
    .filter(Boolean)
    .map((part) => part.trim())
    .join("\n\n")}\n`;

/** Escapes HTML tags outside code spans. */
export const escapeTags = (text) => text.replace(/`[^`]*`|</g, (match) => (match === "<" ? "&lt;" : match));

/** Formats a code span. */
export const formatCode = (text) => `\`${text}\``;

/** Formats a fenced block, with a fence longer than any in `text`. */
export function formatFencedBlock(language, text) {
  const fence = "`".repeat(Math.max(2, ...(text.match(/`+/g) ?? []).map(({ length }) => length)) + 1);
  return `${fence}${language}\n${text.trimEnd()}\n${fence}`;
}

/** Formats a table. */
export function formatTable(header, rows) {
  const escapeCell = (text) => text.replace(/\s+/g, " ").replaceAll("|", "\\|");
  return [header, header.map(() => "---"), ...rows]
    .map((row) => `| ${row.map(escapeCell).join(" | ")} |`)
    .join("\n");
}

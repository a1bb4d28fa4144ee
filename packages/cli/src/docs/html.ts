import { type Markup, markup } from "@midturn/conformance/text";
import type { Block, Cell, Text } from "./blocks.js";

const style = markup`
:root { color-scheme: light dark; --line: light-dark(#dcdcd8, #343a44); --tint: light-dark(#f2f2ef, #1d2128); }
body {
  max-width: 58rem; margin: 0 auto; padding: 1.5rem 1rem 4rem; font: 16px/1.55 system-ui, sans-serif;
  background: light-dark(#fff, #111317); color: light-dark(#1c1f24, #e4e6ea);
}
h1 { line-height: 1.2; }
h2 { margin-top: 2.5rem; padding-top: 1.5rem; border-top: 1px solid var(--line); }
h3 { margin: 1.75rem 0 .5rem; }
a { color: light-dark(#1c62c9, #79b0ff); }
nav { display: flex; flex-wrap: wrap; gap: .25rem 1.25rem; }
code, pre { border-radius: 5px; background: var(--tint); font: .85em/1.5 ui-monospace, Menlo, Consolas, monospace; }
code { padding: .1em .3em; }
pre { padding: .8rem 1rem; overflow-x: auto; }
h1, h2, p, nav, blockquote { overflow-wrap: anywhere; }
blockquote { margin: 1rem 0; padding-left: 1rem; border-left: 3px solid var(--line); white-space: pre-wrap; }
.table { margin: 1rem 0; overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 15px; }
th, td { padding: .4rem 1rem .4rem 0; border-bottom: 1px solid var(--line); text-align: left; vertical-align: baseline; }
.good { color: light-dark(#187a38, #56c878); }
.warning { color: light-dark(#8f6000, #e3b341); }
.bad { color: light-dark(#c6262e, #ff7b76); }
`;

/** Renders a guide as a self-contained HTML page without scripts. */
export function renderHtml(guide: readonly Block[]): string {
  const findHeadings = (level: number) =>
    guide.flatMap((node, index) => ("heading" in node && node.level === level ? { ...node, index } : []));
  const title = findHeadings(1)[0]?.heading.map((segment) =>
    typeof segment === "string" ? segment : segment.literal,
  );
  const links = findHeadings(2).map(
    ({ heading, index }) => markup`<a href="#s${index}">${renderInline(heading)}</a>`,
  );
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>${title}</title>
<style>${style}</style>
<nav>${links}</nav>
<main>
${guide.map((node, index) => markup`${renderBlock(node, index)}\n`)}</main>
</html>
`.source;
}

function renderBlock(node: Block, index: number): Markup {
  if ("heading" in node)
    return markup`<h${node.level} id="s${index}">${renderInline(node.heading)}</h${node.level}>`;
  if ("paragraph" in node) return markup`<p>${renderInline(node.paragraph)}</p>`;
  if ("quotation" in node) return markup`<blockquote>${node.quotation}</blockquote>`;
  if ("code" in node) return markup`<pre class="${node.language}" tabindex="0">${node.code}</pre>`;
  const headerCells = node.columns.map((column) => markup`<th>${column}`);
  const rows = node.rows.map((row) => markup`<tr>${row.map((cell) => markup`<td>${renderCell(cell)}`)}\n`);
  return markup`<div class="table" tabindex="0"><table>\n<thead><tr>${headerCells}</thead>\n${rows}</table></div>`;
}

function renderCell(node: Cell): Markup {
  return "result" in node
    ? markup`<b class="${node.severity}">${node.result}</b>: ${node.reason}`
    : renderInline(node);
}

function renderInline(segments: Text): Markup {
  return markup`${segments.map((segment) => (typeof segment === "string" ? segment : markup`<code>${segment.literal}</code>`))}`;
}

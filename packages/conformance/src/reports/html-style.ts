import { type Markup, markup } from "../text/markup.js";

/** The HTML report's stylesheet. Each severity class and lane class sets `--accent` for its descendants. */
export const stylesheet: Markup = markup`
:root {
  color-scheme: light dark;
  --page: light-dark(#f7f7f5, #111317);
  --card: light-dark(#fff, #1a1d23);
  --line: light-dark(#e0e0dc, #2f343d);
  --text: light-dark(#1c1f24, #e4e6ea);
  --muted: light-dark(#5f6670, #9aa2ae);
  --mono: ui-monospace, "SF Mono", Menlo, Consolas, monospace;
}
.good { --accent: light-dark(#187a38, #56c878); }
.bad { --accent: light-dark(#c6262e, #ff7b76); }
.warning { --accent: light-dark(#8f6000, #e3b341); }
.plain, .process, .command { --accent: var(--muted); }
.call { --accent: light-dark(#1c62c9, #79b0ff); }
.event { --accent: light-dark(#0b756f, #4fd0c6); }
.agent { --accent: light-dark(#b02a72, #ff8ac2); }
.model { --accent: light-dark(#7b45c9, #c3a0ff); }
.tool { --accent: light-dark(#ad4e00, #ffa65c); }

* { box-sizing: border-box; }
body {
  max-width: 76rem; margin: 0 auto; padding: 2.5rem 1.25rem 4rem; overflow-wrap: anywhere;
  background: var(--page); color: var(--text); font: 15px/1.5 system-ui, sans-serif;
}
p, pre, dd { margin: 0; }
code, pre { font: 13px/1.5 var(--mono); white-space: pre-wrap; }
pre[class] { padding: .4rem .7rem; border-radius: 6px; background: color-mix(in srgb, var(--accent) 11%, transparent); }
.command { user-select: all; }
summary { cursor: pointer; }
dl { display: grid; grid-template-columns: 6.5rem minmax(0, 1fr); gap: .4rem 1rem; align-items: baseline; }
dt, header > p, h2 span, .levels p { color: var(--muted); }
h1 { margin: 0 0 1rem; color: var(--accent); font-size: 2.2rem; line-height: 1.2; letter-spacing: -.02em; }
h2 { margin: 2.25rem 0 .6rem; color: var(--accent); font-size: 1.1rem; }
h3 { margin: 1.2rem 0 .4rem; font-size: .95rem; }
.causes { padding-left: 1.4rem; }
.causes a { color: inherit; }
header > pre { margin-bottom: .5rem; }
h2::first-letter { text-transform: uppercase; }
h2 span { font-weight: 400; }

.bar { display: flex; gap: 3px; margin: 1rem 0; }
.bar span { min-width: 8px; height: 8px; border-radius: 4px; background: var(--accent); }
.levels { display: grid; grid-template-columns: repeat(auto-fill, minmax(15rem, 1fr)); gap: .75rem; padding: 0; list-style: none; }
.levels li, .case { border: 1px solid var(--line); border-radius: 8px; background: var(--card); }
.levels li { padding: .7rem .9rem; }
.levels em { float: right; color: var(--accent); font-style: normal; font-weight: 600; }
.levels p { font-size: 13px; }

.case { margin: .35rem 0; }
.case > summary { display: flex; flex-wrap: wrap; gap: 0 .7rem; align-items: baseline; padding: .45rem .9rem; }
.case > summary::before { content: "▸"; color: var(--accent); }
.case[open] > summary::before { content: "▾"; }
.case[open] > summary { border-bottom: 1px solid var(--line); }
.case > summary b { font: 600 14px var(--mono); }
.case > summary :is(span, i) { color: var(--muted); font-size: 13px; font-style: normal; }
.case > summary i { margin-left: auto; }
.case > dl { margin: .9rem; }

.timeline { margin: .9rem; overflow-x: auto; }
table { width: 100%; min-width: 44rem; table-layout: fixed; border-collapse: collapse; font: 12px/1.45 var(--mono); }
th { border-bottom: 1px solid var(--line); color: var(--accent); text-align: left; }
th, td { padding: 2px 6px; border-left: 1px solid var(--line); vertical-align: baseline; }
tr > :first-child { width: 4rem; border-left: 0; color: var(--muted); text-align: right; }
tbody tr:hover { background: var(--page); }
td > * { padding: 2px 6px; border-radius: 4px; background: color-mix(in srgb, var(--accent) 13%, transparent); }
td pre { margin-top: 4px; font-size: inherit; }
`;

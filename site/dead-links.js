import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join, sep } from "node:path";

/** Returns the links of a built site whose file or anchor does not exist. VitePress does not check anchors. */
export function findDeadLinks(directory) {
  const pages = new Map(
    readdirSync(directory, { recursive: true })
      .filter((name) => name.endsWith(".html"))
      .map((name) => [`/${name.replaceAll(sep, "/")}`, readFileSync(join(directory, name), "utf8")])
      // Excludes the examples' HTML files, which are served as source files.
      .filter(([, html]) => html.includes('<meta name="generator" content="VitePress')),
  );
  const anchors = new Map(
    [...pages].map(([path, html]) => [
      path,
      new Set([...html.matchAll(/ id="([^"]*)"/g)].map(([, id]) => id)),
    ]),
  );

  function isDeadLink(link, from) {
    const { protocol, pathname, hash } = new URL(link, `site://docs${from}`);
    if (protocol !== "site:") return false;
    const path = decodeURIComponent(pathname).replace(/\/$/, "/index.html");
    return hash
      ? !anchors.get(path)?.has(decodeURIComponent(hash.slice(1)))
      : !existsSync(join(directory, path));
  }

  return [...pages].flatMap(([from, html]) =>
    [...html.matchAll(/<(?:a|img)\b[^>]*? (?:href|src)="([^"]*)"/g)]
      .filter(([, link]) => isDeadLink(link, from))
      .map(([, link]) => `${from}: ${link}`),
  );
}

import { defineConfig } from "vitepress";
import { toSlug } from "../markdown.js";
import { readText } from "../repository.js";

// site/build.js writes the source and the sidebar.
export default defineConfig({
  title: "Midturn",
  description: JSON.parse(readText("package.json")).description,
  lang: "en",
  srcDir: "../.cache/site/source",
  srcExclude: ["public/**"],
  cacheDir: "../.cache/site/vite",
  outDir: "dist",
  // site/dead-links.js checks every link, including its anchor.
  ignoreDeadLinks: true,
  metaChunk: true,
  head: [
    [
      "link",
      {
        rel: "icon",
        href: `data:image/svg+xml,${encodeURIComponent(readText("packages/console/src/icon.svg"))}`,
      },
    ],
  ],
  markdown: {
    anchor: { slugify: toSlug },
    attrs: { allowedAttributes: ["id"] },
    // Otherwise Vue would evaluate double braces in a code span.
    config({ renderer: { rules } }) {
      const render = rules.code_inline;
      rules.code_inline = (...args) => render(...args).replace("<code", "<code v-pre");
    },
  },
  // The search index and the protocol's page are large, and load only on demand.
  vite: { build: { chunkSizeWarningLimit: 2000 } },
  themeConfig: {
    nav: [
      { text: "Guides", link: "/docs/serve", activeMatch: "^/docs/(?!spec|reference)" },
      { text: "Specification", link: "/docs/spec/", activeMatch: "^/docs/spec/" },
      { text: "Reference", link: "/docs/reference/wire", activeMatch: "^/docs/reference/" },
      { text: "llms.txt", link: "/llms.txt", target: "_self" },
    ],
    sidebar: JSON.parse(readText(".cache/site/sidebar.json")),
    outline: [2, 3],
    search: { provider: "local", options: { detailedView: true } },
  },
});

// Bundles the console into @midturn/cli, which serves it and has no dependency on this package.
import { fileURLToPath } from "node:url";
import { build } from "esbuild";

await build({
  absWorkingDir: fileURLToPath(new URL("src", import.meta.url)),
  entryPoints: ["main.tsx", "main.css", "index.html", "icon.svg"],
  outdir: "../../cli/dist/console-page",
  loader: { ".html": "copy", ".svg": "copy" },
  // Without this, the Markdown parser decodes entities with innerHTML, which the content security policy forbids.
  conditions: ["worker"],
  bundle: true,
  minify: true,
  format: "esm",
  logLevel: "warning",
});

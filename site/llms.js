import { joinBlocks } from "./markdown.js";
import { readText } from "./repository.js";

/** Renders `llms.txt`: the project description, and a link to the Markdown of each page. */
export function renderLlmsTxt(sections) {
  const { description } = JSON.parse(readText("package.json"));
  const renderList = (pages) => pages.map(({ title, path }) => `- [${title}](${path})`).join("\n");
  const schemas = [
    { title: "OpenAPI", path: "docs/reference/openapi.json" },
    { title: "The config file's JSON Schema", path: "docs/reference/config.schema.json" },
  ];
  return joinBlocks(
    "# Midturn",
    `> ${description}.`,
    [...sections, { title: "Schemas", pages: schemas }].map(({ title, pages }) => [
      `## ${title}`,
      renderList(pages),
    ]),
  );
}

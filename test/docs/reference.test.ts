import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Validator } from "@seriousme/openapi-schema-validator";
import Ajv from "ajv";
import { expect, it } from "vitest";
import { findDeadLinks } from "../../site/dead-links.js";
import { configJsonSchema, renderConfigReference } from "../../site/reference/config.js";
import { recordExamples } from "../../site/reference/examples.js";
import { buildOpenApi } from "../../site/reference/openapi.js";
import { groupSections } from "../../site/sections.js";
import { createTemporaryDirectory } from "../testing/serve.js";
import { snippets } from "./testing/snippets.js";

const createAjv = () => new Ajv({ strict: false, validateFormats: false });

it("generates a valid OpenAPI file whose schemas accept the recorded requests and responses", async () => {
  const document = buildOpenApi(await recordExamples());
  expect(await new Validator().validate(document)).toEqual({ valid: true });

  // The file allows additional properties. This test forbids them, to detect an undocumented field.
  for (const schema of Object.values(document.components.schemas)) schema.additionalProperties = false;
  const ajv = createAjv().addSchema({ components: document.components }, "api");
  const bodies = Object.values(document.paths).flatMap(({ post }) =>
    [post.requestBody, post.responses[200]].flatMap(({ content }) => Object.values(content)),
  );
  expect(bodies.length).toBeGreaterThanOrEqual(40);
  expect(bodies.filter(({ schema, example }) => !ajv.validate(`api${schema.$ref}`, example))).toEqual([]);
  expect(ajv.validate("api#/components/schemas/SendMessageRequest", { mode: "STEER" })).toBe(false);
});

it("generates a JSON Schema that accepts the manual's configs and rejects an unknown field", () => {
  const isValid = createAjv().compile(configJsonSchema);
  const configs = snippets.filter(
    ({ language, kind, from, runBy }) => language === "json" && !(kind ?? from ?? runBy),
  );
  expect(configs.length).toBeGreaterThan(5);
  expect(configs.filter(({ code }) => !isValid(JSON.parse(code)))).toEqual([]);
  expect(isValid({ agents: { main: { harness: "demo", maxStep: 1 } } })).toBe(false);
});

it("has a description of every config field", () => {
  expect(renderConfigReference()).toContain("| `mcpServers.NAME.approval` | `always`, `never` |");
});

it("adds a page that matches no section to the sidebar", () => {
  expect(groupSections(new Map([["docs/new/page.md", "# `New`"]]))).toEqual([
    { title: "More", pages: [{ path: "docs/new/page.md", title: "New" }] },
  ]);
});

it("reports dead links, anchors and images", () => {
  const directory = createTemporaryDirectory();
  const renderPage = (body) => `<meta name="generator" content="VitePress">${body}`;
  const links = ["./a/", "/a/index.html#here", "https://example.com/x", "./b.html", "./a/#gone", "#gone"];
  mkdirSync(join(directory, "a"));
  writeFileSync(join(directory, "a/index.html"), renderPage('<h2 id="here"></h2><img src="gone.png">'));
  writeFileSync(
    join(directory, "index.html"),
    renderPage(links.map((link) => `<a href="${link}"></a>`).join("")),
  );
  expect(findDeadLinks(directory).sort()).toEqual([
    "/a/index.html: gone.png",
    "/index.html: #gone",
    "/index.html: ./a/#gone",
    "/index.html: ./b.html",
  ]);
});

import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { configSchema } from "../../packages/cli/dist/config/schema.js";
import { escapeTags, formatCode, formatTable, joinBlocks } from "../markdown.js";

/** The config file's JSON Schema. The last two keys tell editors that the file is JSON with comments. */
export const configJsonSchema = {
  title: "The config file of midturn serve",
  ...z.toJSONSchema(configSchema, { io: "input", target: "draft-7" }),
  allowComments: true,
  allowTrailingCommas: true,
};

/** Renders the top-level fields, the fields of every agent, and those of each harness. */
export function renderConfigReference() {
  const { agents, limits, ...otherFields } = configJsonSchema.properties;
  const harnesses = agents.additionalProperties.oneOf;
  const getName = (harness) => harness.properties.harness.const;
  const isCommon = ([name]) => harnesses.every(({ properties }) => name in properties);
  const getFields = (harness) => Object.entries(harness.properties);

  const { harness, ...commonFields } = Object.fromEntries(getFields(harnesses[0]).filter(isCommon));
  const limitNames = Object.keys(limits.properties).map(formatCode).join(", ");
  const topLevelFields = {
    agents: { type: "object", description: agents.description },
    limits: {
      type: "object",
      description: `${limits.description} [Limits](../limits.md) explains ${limitNames}.`,
    },
    ...otherFields,
  };
  const renderSection = createSectionRenderer();
  return joinBlocks(
    "For an editor, set `$schema` to a copy of [the JSON Schema](config.schema.json).",
    renderSection("The top level", topLevelFields, configJsonSchema.required),
    renderSection(
      "Every agent",
      { harness: { enum: harnesses.map(getName), description: harness.description }, ...commonFields },
      ["harness"],
    ),
    harnesses.map((schema) =>
      renderSection(
        formatCode(getName(schema)),
        Object.fromEntries(getFields(schema).filter((field) => !isCommon(field))),
        schema.required,
      ),
    ),
  );
}

// An object schema that several harnesses share is expanded in the first section, and linked from the others.
function createSectionRenderer() {
  const renderedSchemas = [];

  function buildRows(title, properties, required = [], prefix = "") {
    return Object.entries(properties).flatMap(([name, field]) => {
      const path = prefix + name;
      if (!field.description) throw new Error(`The config field ${path} of ${title} has no description.`);
      const descriptionText = `${required.includes(name) ? "Required. " : ""}${escapeTags(field.description)}`;
      const isMap = Boolean(field.additionalProperties);
      const valueSchema = isMap ? field.additionalProperties : field;
      if (!valueSchema.properties) return [[formatCode(path), formatType(field), descriptionText]];

      const renderedSchema = renderedSchemas.find(({ properties }) =>
        isDeepStrictEqual(properties, valueSchema.properties),
      );
      if (renderedSchema) {
        const link = `[${renderedSchema.title}](#${renderedSchema.title.replaceAll("`", "")})`;
        return [[formatCode(path), formatType(field), `${descriptionText} Its fields are as in ${link}.`]];
      }
      renderedSchemas.push({ title, properties: valueSchema.properties });
      return [
        [formatCode(path), formatType(field), descriptionText],
        ...buildRows(
          title,
          valueSchema.properties,
          valueSchema.required,
          isMap ? `${path}.NAME.` : `${path}.`,
        ),
      ];
    });
  }

  return (title, properties, required) => {
    const rows = buildRows(title, properties, required);
    return [
      `## ${title}`,
      rows.length > 0
        ? formatTable(["Field", "Type", "Meaning"], rows)
        : "This harness has no additional fields.",
    ];
  };
}

function formatType(field) {
  if (field.enum || field.const) return (field.enum ?? [field.const]).map(formatCode).join(", ");
  const alternatives = field.anyOf ?? (Array.isArray(field.type) && field.type.map((type) => ({ type })));
  if (alternatives) return alternatives.map(formatType).join(" or ");
  if (field.items) return `list of ${formatType(field.items)}`;
  if (field.additionalProperties?.type) return `map of ${formatType(field.additionalProperties)}`;
  return field.format === "uri" ? "URL" : (field.type ?? "any");
}

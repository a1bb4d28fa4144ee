import { isDeepStrictEqual } from "node:util";
import { isJsonObject, toWellFormedJson } from "./json.js";

type Schema = Record<string, unknown>;

/** The properties of an object schema, each with its alternative schemas. */
interface ObjectShape {
  readonly properties: readonly (readonly [name: string, schema: unknown])[];
  readonly required: readonly string[];
}

/** Anthropic or OpenAI rejects these keywords at the root of an input schema. */
const rootKeywords = ["anyOf", "oneOf", "allOf", "not", "enum", "const", "$ref"];

/**
 * Returns a tool's input schema with a root that every provider accepts: `type: "object"`, and no `anyOf`, `oneOf`
 * or `allOf`. The result accepts every object that `inputSchema` accepts, and its description states the removed
 * constraints.
 */
export function normalizeToolSchema<Input>(inputSchema: Input): Input {
  const root: Schema = isJsonObject(inputSchema) ? toWellFormedJson(inputSchema) : {};
  const removedEntries = Object.entries(root).filter(([key]) => rootKeywords.includes(key));
  if (removedEntries.length === 0)
    return { ...root, type: "object", properties: root.properties ?? {} } as Input;

  const { properties, required } = collectShape(root, root, new Set());
  const constraints = JSON.stringify(Object.fromEntries(removedEntries));
  const mergedProperties = [...Map.groupBy(properties, ([name]) => name)].map(([name, entries]) => {
    const schemas = entries
      .map(([, schema]) => schema)
      .filter(
        (schema, index, candidates) =>
          candidates.findIndex((other) => isDeepStrictEqual(schema, other)) === index,
      );
    return [name, schemas.length === 1 ? schemas[0] : { anyOf: schemas }];
  });
  return {
    ...Object.fromEntries(Object.entries(root).filter(([key]) => !rootKeywords.includes(key))),
    type: "object",
    description:
      `${root.description ?? ""}\nThe input must also match this JSON Schema: ${constraints}`.trim(),
    properties: Object.fromEntries(mergedProperties),
    required: [...new Set(required)],
  } as Input;
}

/** @param ancestors - The schemas that contain `schema`, which end the recursion of a cyclic `$ref`. */
function collectShape(schema: unknown, root: Schema, ancestors: ReadonlySet<unknown>): ObjectShape {
  if (!isJsonObject(schema) || ancestors.has(schema)) return { properties: [], required: [] };
  const collectAll = (schemas: unknown) =>
    toArray(schemas).map((child) => collectShape(child, root, new Set([...ancestors, schema])));
  const conjuncts = collectAll([...toArray(schema.allOf), resolveReference(schema.$ref, root)]);
  const unions = [collectAll(schema.anyOf), collectAll(schema.oneOf)];
  return {
    properties: [
      ...Object.entries(isJsonObject(schema.properties) ? schema.properties : {}),
      ...[...conjuncts, ...unions.flat()].flatMap(({ properties }) => properties),
    ],
    required: [
      ...toArray(schema.required).map(String),
      ...conjuncts.flatMap(({ required }) => required),
      ...unions.flatMap(
        (branches) =>
          branches[0]?.required.filter((name) => branches.every(({ required }) => required.includes(name))) ??
          [],
      ),
    ],
  };
}

function resolveReference(reference: unknown, root: Schema): unknown {
  if (typeof reference !== "string" || !reference.startsWith("#/")) return undefined;
  const keys = reference.slice(2).split("/");
  return keys.reduce<unknown>(
    (value, key) => Object(value)[key.replaceAll("~1", "/").replaceAll("~0", "~")],
    root,
  );
}

function toArray(value: unknown): unknown[] {
  return Array.isArray(value) ? value : [];
}

import { readText } from "../repository.js";
import { getComment, getMethodPath, getScalarName, isStreaming, listDeclarations } from "./proto.js";

const scalarSchemas = {
  string: { type: "string" },
  bytes: { type: "string", contentEncoding: "base64" },
  bool: { type: "boolean" },
  double: { type: "number" },
  uint32: { type: "integer", minimum: 0, maximum: 2 ** 32 - 1 },
};

const connectErrorSchema = {
  type: "object",
  description: "A refusal.",
  required: ["code"],
  properties: {
    code: { type: "string", description: "A Connect code, such as `failed_precondition`." },
    message: { type: "string", description: "A human-readable error message." },
    details: {
      type: "array",
      items: {
        type: "object",
        properties: {
          type: { type: "string", description: "Such as `midturn.v1.RefusalDetail`." },
          value: { type: "string", description: "That message in binary Protobuf, as unpadded base64." },
        },
      },
    },
  },
};

const framingDescription =
  "The request and each frame of the response are JSON in a Connect envelope: a flag byte, a 32-bit " +
  "big-endian length and the bytes. The last frame has the flag 2, and contains the error if there was one.";

const createReference = (name) => ({ $ref: `#/components/schemas/${name}` });

/** Returns the OpenAPI 3.1 document for the methods of `midturn.v1` over Connect JSON. */
export function buildOpenApi(examples) {
  const [services, messages, enums] = ["service", "message", "enum"].map((kind) =>
    listDeclarations(kind, "midturn.v1"),
  );
  const { version, description, license } = JSON.parse(readText("package.json"));
  return {
    openapi: "3.1.0",
    info: { title: "Midturn", version, description, license: { name: license, identifier: license } },
    servers: [{ url: "http://127.0.0.1:7420" }],
    security: [{ token: [] }],
    tags: services.map((service) => ({ name: service.name, description: getComment(service) })),
    paths: Object.fromEntries(
      services
        .flatMap(({ methods }) => methods)
        .map((method) => [getMethodPath(method), { post: buildOperation(method, examples.get(method)) }]),
    ),
    components: {
      securitySchemes: { token: { type: "http", scheme: "bearer" } },
      schemas: Object.fromEntries([
        ...messages.map((message) => [message.name, buildMessageSchema(message)]),
        ...enums.map((type) => [type.name, buildEnumSchema(type)]),
        ["ConnectError", connectErrorSchema],
      ]),
    },
  };
}

function buildOperation(method, { request, response }) {
  const mediaType = isStreaming(method) ? "application/connect+json" : "application/json";
  const buildContent = ({ name }, example) => ({ [mediaType]: { schema: createReference(name), example } });
  return {
    operationId: method.name,
    tags: [method.parent.name],
    description: isStreaming(method) ? `${getComment(method)}\n\n${framingDescription}` : getComment(method),
    requestBody: { required: true, content: buildContent(method.input, request) },
    responses: {
      200: { description: getComment(method.output), content: buildContent(method.output, response) },
      default: {
        description: "A refusal.",
        content: { "application/json": { schema: createReference("ConnectError") } },
      },
    },
  };
}

function buildMessageSchema(message) {
  const notes = message.oneofs.map(
    (oneof) => `${oneof.fields.map(({ jsonName }) => `\`${jsonName}\``).join(", ")}: ${getComment(oneof)}`,
  );
  return {
    type: "object",
    description: [getComment(message), ...notes].join("\n\n"),
    properties: Object.fromEntries(
      message.fields.map((field) => [
        field.jsonName,
        { ...buildFieldSchema(field), description: getComment(field) },
      ]),
    ),
  };
}

function buildFieldSchema(field) {
  const namedType = field.message ?? field.enum;
  const value = namedType ? createReference(namedType.name) : scalarSchemas[getScalarName(field.scalar)];
  if (!value) throw new Error(`site/reference/openapi.js has no schema for the type of ${field}.`);
  if (field.fieldKind === "map") return { type: "object", additionalProperties: value };
  return field.fieldKind === "list" ? { type: "array", items: value } : value;
}

function buildEnumSchema(type) {
  const values = type.values.map(
    (value) => `- \`${value.name}\`: ${getComment(value).replaceAll("\n", " ")}`,
  );
  return {
    type: "string",
    enum: type.values.map(({ name }) => name),
    description: `${getComment(type)}\n\n${values.join("\n")}`,
  };
}

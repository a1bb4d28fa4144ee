import { escapeTags, formatCode, formatFencedBlock, formatTable, joinBlocks } from "../markdown.js";
import { getComment, getMethodPath, getScalarName, isStreaming, listDeclarations } from "./proto.js";

/** The reference page of each Protobuf package. */
const wirePages = { "midturn.v1": "wire.md", "midturn.worker.v1": "worker.md" };

const renderComment = (declaration) => escapeTags(getComment(declaration));
const renderHeading = (headingPrefix, { name, typeName }) =>
  `${headingPrefix} <a id="${typeName}"></a>${name}`;

/** Renders a package's methods, each with its example, and then its other types. */
export function renderWireReference(packageName, examples) {
  const services = listDeclarations("service", packageName).sort(
    (a, b) => b.methods.length - a.methods.length,
  );
  const methodMessages = services.flatMap(({ methods }) =>
    methods.flatMap(({ input, output }) => [input, output]),
  );
  return joinBlocks(
    services.map((service) => [
      renderHeading("##", service),
      renderComment(service),
      service.methods.map((method) => renderMethod(method, examples.get(method))),
    ]),
    "## Messages",
    listDeclarations("message", packageName)
      .filter((message) => !methodMessages.includes(message))
      .map((message) => [renderHeading("###", message), renderMessage(message)]),
    listDeclarations("enum", packageName).map((type, index) => [
      index === 0 && "## Enums",
      renderHeading("###", type),
      renderComment(type),
      formatTable(
        ["Value", "Meaning"],
        type.values.map((value) => [formatCode(value.name), renderComment(value)]),
      ),
    ]),
  );
}

function renderMethod(method, { request, response }) {
  const renderJson = (value) => formatFencedBlock("json", JSON.stringify(value, null, 2));
  return [
    `### ${method.name}`,
    formatCode(`POST ${getMethodPath(method)}`),
    renderComment(method),
    renderHeading("####", method.input),
    renderMessage(method.input),
    renderJson(request),
    renderHeading("####", method.output),
    renderMessage(method.output),
    isStreaming(method) && "The first frame of the stream:",
    renderJson(response),
  ];
}

function renderMessage(message) {
  const rows = message.fields.map((field) => [
    formatCode(field.jsonName),
    formatType(field),
    field.oneof ? `One of ${formatCode(field.oneof.name)}. ${renderComment(field)}` : renderComment(field),
  ]);
  return [
    renderComment(message),
    rows.length > 0 && formatTable(["Field", "Type", "Meaning"], rows),
    message.oneofs.map((oneof) => `${formatCode(oneof.name)}: ${renderComment(oneof)}`),
  ];
}

function formatType(field) {
  const namedType = field.message ?? field.enum;
  const value = namedType
    ? `[${namedType.name}](${wirePages[namedType.file.proto.package]}#${namedType.typeName})`
    : getScalarName(field.scalar);
  if (field.fieldKind === "map") return `map of ${getScalarName(field.mapKey)} to ${value}`;
  if (field.fieldKind === "list") return `list of ${value}`;
  return field.proto.proto3Optional ? `optional ${value}` : value;
}

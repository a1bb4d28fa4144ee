import { create, type DescMessage, type MessageInitShape, ScalarType, toBinary } from "@bufbuild/protobuf";
import { isReflectMessage, type ReflectMessage, reflect } from "@bufbuild/protobuf/reflect";
import { createInvalidRequestError } from "./errors.js";

/**
 * Throws `invalid_request` unless `request` can be encoded without being altered. The encoder converts other
 * values to strings and replaces lone surrogates, so the host would store an id that the client never matches.
 */
export function validateRequest<I extends DescMessage>(schema: I, request: MessageInitShape<I>): void {
  try {
    const message = create(schema, request);
    validateStringFields(reflect(schema, message), "");
    toBinary(schema, message);
  } catch (error) {
    throw createInvalidRequestError((error as Error).message, error);
  }
}

function validateStringFields(message: ReflectMessage, pathPrefix: string): void {
  for (const field of message.fields) {
    if (!message.isSet(field)) continue;
    const path = pathPrefix + field.localName;
    const validateValue = (value: unknown, valuePath: string) => {
      if (isReflectMessage(value)) validateStringFields(value, `${valuePath}.`);
      else if (field.scalar === ScalarType.STRING) validateString(value, valuePath);
    };
    if (field.fieldKind === "list") {
      for (const [index, value] of message.get(field).entries()) validateValue(value, `${path}[${index}]`);
    } else if (field.fieldKind === "map") {
      for (const [key, value] of message.get(field)) {
        validateString(key, `A key of ${path}`);
        validateValue(value, `${path}[${JSON.stringify(key)}]`);
      }
    } else validateValue(message.get(field), path);
  }
}

function validateString(value: unknown, path: string): void {
  if (typeof value !== "string") throw new TypeError(`${path} must be a string, not ${typeof value}.`);
  if (value.isWellFormed()) return;
  const index = value.search(/\p{Surrogate}/u);
  throw new TypeError(`${path} has a lone surrogate at index ${index}, which cannot be encoded as UTF-8.`);
}

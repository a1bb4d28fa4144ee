import { type ProtocolMessage, toProtocolJson } from "@midturn/sdk-client/json";

/** Converts `value` to Protobuf JSON, including default values, so that a script finds every field. */
export function toJsonWithDefaults(value: ProtocolMessage | undefined): unknown {
  return value && toProtocolJson(value, { alwaysEmitImplicit: true });
}

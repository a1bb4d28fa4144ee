import { type DescMessage, type JsonValue, type JsonWriteOptions, toJson } from "@bufbuild/protobuf";
import {
  type DataPart,
  DataPartSchema,
  type FilePart,
  FilePartSchema,
  type InputRequest,
  InputRequestSchema,
  type Session,
  type SessionEvent,
  SessionEventSchema,
  SessionSchema,
  type Source,
  SourceSchema,
  type Usage,
  UsageSchema,
  type UserMessage,
  UserMessageSchema,
} from "@midturn/protocol";

/** The protocol messages that `toProtocolJson` converts. */
export type ProtocolMessage =
  DataPart | FilePart | InputRequest | Session | SessionEvent | Source | Usage | UserMessage;

const schemas = {
  "midturn.v1.DataPart": DataPartSchema,
  "midturn.v1.FilePart": FilePartSchema,
  "midturn.v1.InputRequest": InputRequestSchema,
  "midturn.v1.Session": SessionSchema,
  "midturn.v1.SessionEvent": SessionEventSchema,
  "midturn.v1.Source": SourceSchema,
  "midturn.v1.Usage": UsageSchema,
  "midturn.v1.UserMessage": UserMessageSchema,
};

/** Converts a protocol message to Protobuf JSON. `alwaysEmitImplicit` includes unset fields. */
export function toProtocolJson(value: ProtocolMessage, options?: Partial<JsonWriteOptions>): JsonValue {
  return toJson<DescMessage, typeof options>(schemas[value.$typeName], value, options);
}

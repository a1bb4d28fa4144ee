import { clone, create, createFileRegistry, type DescFile, type DescService } from "@bufbuild/protobuf";
import {
  EnumValueDescriptorProtoSchema,
  FieldDescriptorProto_Type,
  FieldDescriptorProtoSchema,
  FileDescriptorProtoSchema,
  FileDescriptorSetSchema,
} from "@bufbuild/protobuf/wkt";
import { AgentService, SessionService } from "@midturn/protocol";

/** An enum value that the extended schema adds to every enum, and that clients do not know. */
export const unknownEnumValue = 4242 as never;

/** A member that the extended schema adds to every `oneof`, and that clients do not know. */
export const unknownOneofMember = { case: "futureMember", value: "from a later version" } as never;

function extendFile(file: DescFile) {
  const proto = clone(FileDescriptorProtoSchema, file.proto);
  const type = FieldDescriptorProto_Type.STRING;
  for (const { field, oneofDecl } of proto.messageType) {
    const optionalField = {
      name: "future_field",
      jsonName: "futureField",
      number: 900,
      proto3Optional: true,
    };
    field.push(create(FieldDescriptorProtoSchema, { ...optionalField, type }));
    // Skip the synthetic `oneof` of an `optional` field, whose name starts with an underscore.
    if (oneofDecl[0]?.name.startsWith("_") !== false) continue;
    const member = { name: "future_member", jsonName: "futureMember", number: 901, oneofIndex: 0 };
    field.push(create(FieldDescriptorProtoSchema, { ...member, type }));
  }
  for (const { value } of proto.enumType) {
    const name = value[0]?.name.replace("UNSPECIFIED", "FUTURE");
    value.push(create(EnumValueDescriptorProtoSchema, { name, number: unknownEnumValue }));
  }
  // Generated descriptors omit the names of imported files.
  proto.dependency = file.dependencies.map((dependency) => dependency.proto.name);
  return proto;
}

/** Returns `service` with an extended schema, so that both JSON and binary encoding can carry unknown data. */
function extendService<S extends DescService>(service: S): S {
  const listFilesInImportOrder = (file: DescFile): DescFile[] => [
    ...file.dependencies.flatMap(listFilesInImportOrder),
    file,
  ];
  const file = [...new Set(listFilesInImportOrder(service.file))].map(extendFile);
  const registry = createFileRegistry(create(FileDescriptorSetSchema, { file }));
  return registry.getService(service.typeName) as S;
}

/** The scripted host's services, with extended schemas. */
export const extendedServices: readonly DescService[] = [
  extendService(SessionService),
  extendService(AgentService),
];

/** Returns a deep copy of `value` with an unknown field in every message. */
export function withUnknownFields<T>(value: T): T {
  if (Array.isArray(value)) return value.map(withUnknownFields) as T;
  if (typeof value !== "object" || value === null || value instanceof Uint8Array) return value;
  const copy = Object.fromEntries(
    Object.entries(value).map(([key, fieldValue]) => [key, withUnknownFields(fieldValue)]),
  );
  return ("$typeName" in value ? { ...copy, futureField: "from a later version" } : copy) as T;
}

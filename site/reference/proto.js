import { execFileSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { createFileRegistry, fromBinary, ScalarType } from "@bufbuild/protobuf";
import { FileDescriptorSetSchema } from "@bufbuild/protobuf/wkt";
import { getComments } from "@bufbuild/protoplugin";
import { root } from "../repository.js";

const buf = fileURLToPath(import.meta.resolve("@bufbuild/buf/bin/buf"));

/** The descriptors of `proto`. They are compiled here, because those in the generated code have no comments. */
export const registry = createFileRegistry(
  fromBinary(
    FileDescriptorSetSchema,
    execFileSync(process.execPath, [buf, "build", "proto", "--as-file-descriptor-set", "-o", "-"], {
      cwd: root,
    }),
  ),
);

/** Returns the services, messages or enums of one package, sorted by name. */
export function listDeclarations(kind, packageName) {
  return [...registry]
    .filter((type) => type.kind === kind && type.file.proto.package === packageName)
    .sort((a, b) => a.name.localeCompare(b.name, "en"));
}

/** Returns the leading comment of a declaration. Throws if it has none. */
export function getComment(declaration) {
  const comment = getComments(declaration).leading?.replace(/^ /gm, "").trim();
  if (!comment) throw new Error(`The ${declaration} has no comment.`);
  return comment;
}

/** Returns a scalar type's name in a `.proto` file. */
export const getScalarName = (scalar) => ScalarType[scalar].toLowerCase();

/** Whether a method returns a stream. */
export const isStreaming = (method) => method.methodKind === "server_streaming";

/** Returns a method's URL path. */
export const getMethodPath = (method) => `/${method.parent.typeName}/${method.name}`;

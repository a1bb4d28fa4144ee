// Writes docs/reference from the .proto files, doc comments, config schema, commands and conformance cases.
import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { generateReference } from "./reference/index.js";
import { root } from "./repository.js";

const files = await generateReference(join(root, ".cache/reference"));
rmSync(join(root, "docs/reference"), { recursive: true });
for (const [path, content] of files) {
  mkdirSync(dirname(join(root, path)), { recursive: true });
  writeFileSync(join(root, path), content);
}

import { writeFileSync } from "node:fs";
import { requirements } from "./spec-requirements.js";

writeFileSync(
  new URL("../packages/conformance/src/gen/requirements.ts", import.meta.url),
  `// Generated from docs/spec by scripts/generate-requirements.js. Do not edit.
import type { Requirement } from "../requirement.js";

/** Every requirement of the specification, page by page. */
export const requirements: readonly Requirement[] = ${JSON.stringify(requirements, null, 2)};
`,
);

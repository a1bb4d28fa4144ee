export type { RequestTarget } from "./dialect.js";
export { streamNormalizedRequest } from "./language-model.js";
export { type NormalizedRequest, type NormalizerOptions, RequestNormalizer } from "./normalizer.js";
export { addChatReasoningFields } from "./reasoning.js";
export { normalizeToolSchema } from "./tool-schema.js";

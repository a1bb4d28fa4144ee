/** The model that a request is for. */
export interface RequestTarget {
  /** The provider's name in the client library. */
  readonly provider: string;
  readonly modelId: string;
  /** Whether the wire format supports images in tool results. Chat Completions does not. */
  readonly supportsToolImages: boolean;
  /** The names of the tools that the request declares. */
  readonly toolNames: readonly string[];
  /** Returns the body of the latest error response, for a client whose errors omit it. */
  readonly getErrorBody?: (() => string | undefined) | undefined;
}

/** The request rules on which servers differ. No request satisfies all servers, so each model has its own. */
export interface Dialect {
  /** Merges adjacent user messages. It is off by default, because model middleware would receive the merged form. */
  readonly mergesUserMessages: boolean;
  /** Inserts an assistant message between tool results and a user message. */
  readonly bridgesAfterTools: boolean;
  /** Every call id is 9 letters or digits. */
  readonly usesShortCallIds: boolean;
  /** Earlier calls and results are sent as text: always, or only in a request that declares no tools. */
  readonly inlinesToolCalls: "never" | "without-tools" | "always";
  /** `required` adds `reasoning_content` to every message that has tool calls. */
  readonly reasoningContent: "optional" | "rejected" | "required";
  /** The field in which a call without a Gemini thought signature gets a placeholder. */
  readonly signatureField: "none" | "thought_signature" | "reasoning_details";
  readonly usesPromptCache: boolean;
}

/** A change to apply to a request after a server rejects it with a matching error. */
export interface Adaptation {
  /** Matches the server's error message or response body. */
  readonly pattern: RegExp;
  /** The dialect overrides, which also apply to all later requests. */
  readonly dialect?: Partial<Dialect>;
  /** The kind of content to remove from this request. Later requests omit the same content. */
  readonly omits?: "signatures" | "images";
}

const roleOrderPattern =
  /\balternat(e|es|ing)\b|(consecutive|successive).{0,30}(user|role)|role .{0,3}user.{0,3} after role|conversation blocks and tool result|jinja|chat.template/i;

/** In order of preference. The first one that matches the error and changes the request is applied. */
export const adaptations: readonly Adaptation[] = [
  { pattern: roleOrderPattern, dialect: { mergesUserMessages: true } },
  { pattern: roleOrderPattern, dialect: { bridgesAfterTools: true } },
  // The template has no tool role.
  { pattern: roleOrderPattern, dialect: { inlinesToolCalls: "always", mergesUserMessages: true } },
  {
    pattern: /tool.?call.?id.{0,200}(length.{0,4}9|9 (alphanumeric|char))/is,
    dialect: { usesShortCallIds: true },
  },
  {
    pattern: /toolConfig.{0,40}must be defined|(without|requires?|must define) .?tools\b/i,
    dialect: { inlinesToolCalls: "without-tools" },
  },
  {
    pattern:
      /missing.{0,20}reasoning_content|reasoning_content.{0,60}(must be passed|is (missing|required))/i,
    dialect: { reasoningContent: "required" },
  },
  {
    pattern:
      /^(?=.*(reasoning_content|['".]reasoning\b)).*(unsupported|not (permitted|allowed|supported)|extra_forbidden|unknown|unrecognized)/is,
    dialect: { reasoningContent: "rejected" },
  },
  { pattern: /reasoning.details/i, dialect: { signatureField: "reasoning_details" } },
  { pattern: /missing.{0,10}thought.?signature/i, dialect: { signatureField: "thought_signature" } },
  {
    pattern:
      /(invalid|corrupted).{0,20}signature|signature.{0,20}(not valid|invalid)|thinking.{0,60}cannot be modified|encrypted.content|required .?reasoning.? item|required following item/i,
    omits: "signatures",
  },
  { pattern: /cache_control|cache.?point|prompt caching/i, dialect: { usesPromptCache: false } },
  { pattern: /\bimages?(\b|_url)|multi-?modal|\bvision\b/i, omits: "images" },
];

/** Returns the initial dialect for `provider` and `modelId`. `adaptations` override it after a rejection. */
export function inferDialect({ provider, modelId }: RequestTarget): Dialect {
  const isMistral = /(mis|mix|minis|magis|devs|codes|pix)tral/i.test(`${provider} ${modelId}`);
  const isBedrock = /bedrock/i.test(provider);
  return {
    mergesUserMessages: isMistral || isBedrock,
    bridgesAfterTools: isMistral || isBedrock,
    usesShortCallIds: isMistral,
    inlinesToolCalls: isBedrock ? "without-tools" : "never",
    reasoningContent: "optional",
    signatureField: "none",
    usesPromptCache: true,
  };
}

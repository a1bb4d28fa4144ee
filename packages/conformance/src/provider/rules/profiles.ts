import type { FormatName, RuleName } from "../formats/format.js";

/** A server whose rules and overflow error to emulate. `strict` is the strictest rule set of each request's format. */
export type ProfileName =
  | "strict"
  | "anthropic"
  | "openai"
  | "gemini"
  | "mistral"
  | "groq"
  | "cerebras"
  | "deepseek"
  | "openrouter"
  | "llama.cpp";

/** Validation in addition to that of the wire format. */
export interface RuleOptions {
  /** @defaultValue no profile, which enables no rules */
  readonly profile?: ProfileName;
  /** Enables (`true`) or disables (`false`) individual rules, overriding the profile. */
  readonly rules?: Readonly<Partial<Record<RuleName, boolean>>>;
  /** The maximum `inputTokens` of a request. A larger request gets an overflow error. @defaultValue no limit */
  readonly contextWindow?: number;
}

const commonRules: RuleName[] = ["well_formed_unicode", "tool_name_pattern", "object_schemas"];
const openaiRules: RuleName[] = [...commonRules, "call_id_pattern"];
const anthropicRules: RuleName[] = [
  ...commonRules,
  "no_prefill",
  "bound_thinking",
  "cache_control_limits",
  "sticky_refusal",
];
const geminiRules: RuleName[] = [
  ...commonRules,
  "non_empty_content",
  "separate_tool_results",
  "require_thought_signature",
];
const chatTemplateRules: RuleName[] = ["alternating_roles", "no_user_after_tool", "object_arguments"];
const mistralRules: RuleName[] = [
  ...commonRules,
  ...chatTemplateRules,
  "no_prefill",
  "non_empty_content",
  "short_call_ids",
  "no_reasoning_content",
];

/** The rules of each profile except `strict`. */
export const profileRules: Readonly<Record<Exclude<ProfileName, "strict">, readonly RuleName[]>> = {
  anthropic: anthropicRules,
  openai: openaiRules,
  gemini: geminiRules,
  mistral: mistralRules,
  groq: [...openaiRules, "no_reasoning_content"],
  cerebras: [...openaiRules, "no_reasoning_content"],
  deepseek: [...openaiRules, "require_reasoning_content"],
  openrouter: [...openaiRules, "require_reasoning_details"],
  "llama.cpp": [...chatTemplateRules, "well_formed_unicode"],
};

const formatIndependentRules: RuleName[] = [
  ...openaiRules,
  "alternating_roles",
  "no_prefill",
  "non_empty_content",
  "non_empty_tool_results",
  "strict_pairing",
  "object_arguments",
];

/** The rules of the `strict` profile. Where Chat Completions servers have conflicting rules, Mistral's apply. */
export const strictRules: Readonly<Record<FormatName, readonly RuleName[]>> = {
  anthropic: [...formatIndependentRules, ...anthropicRules],
  "openai-chat": [...formatIndependentRules, ...mistralRules],
  "openai-responses": formatIndependentRules,
  gemini: [...formatIndependentRules, ...geminiRules],
};

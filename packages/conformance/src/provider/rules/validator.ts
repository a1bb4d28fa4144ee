import {
  type Block,
  defaultUsage,
  type FinishReason,
  type ProviderRefusal,
  type ResponseOptions,
  type RuleName,
} from "../formats/format.js";
import { findPairingFaults } from "../formats/items.js";
import { countInputTokens } from "../formats/tokens.js";
import type { ResponseHistory } from "./history.js";
import * as messages from "./message-rules.js";
import { createOverflowError, type OverflowError } from "./overflow.js";
import { profileRules, type RuleOptions, strictRules } from "./profiles.js";
import * as reasoning from "./reasoning-rules.js";
import type { RuleCheck, RuleInput } from "./request.js";
import * as tools from "./tool-rules.js";

/** A request whose `refusal` reflects the enabled rules, with the settings of its response. */
export interface ValidatedRequest extends RuleInput {
  readonly responseOptions: ResponseOptions;
  createOverflowError(): OverflowError;
  /** Records the response for the rules that depend on earlier responses. */
  recordResponse(blocks: readonly Block[], reason: FinishReason | undefined): void;
}

/** Applies one set of `RuleOptions` to a request. */
export type Validator = (request: RuleInput) => ValidatedRequest;

/**
 * Creates a validator for the profile, rules and context window in `options`.
 *
 * @throws Error if `options` has an unknown profile or rule.
 */
export function createValidator(options: RuleOptions, history: ResponseHistory): Validator {
  const { profile, rules: overrides = {}, contextWindow } = options;
  const checks = createChecks(history);
  const ruleNames = Object.keys(checks) as RuleName[];
  assertKnownName("profile", profile ?? "strict", ["strict", ...Object.keys(profileRules)]);
  for (const name of Object.keys(overrides)) assertKnownName("rule", name, ruleNames);

  return (request) => {
    const format = request.format.name;
    const defaults = profile === "strict" ? strictRules[format] : profile ? profileRules[profile] : [];
    const rules = new Set(ruleNames.filter((name) => overrides[name] ?? defaults.includes(name)));
    const inputTokens = contextWindow === undefined ? defaultUsage.inputTokens : countInputTokens(request);
    const createError = () => {
      // A test can report an overflow for a request within the limit, so force `tokenCount` above the limit.
      const tokenCount = Math.max(countInputTokens(request), (contextWindow ?? defaultContextWindow) + 1);
      return createOverflowError(format, profile, tokenCount, contextWindow ?? defaultContextWindow);
    };

    function* listRefusals(): Generator<ProviderRefusal> {
      if (request.refusal) yield request.refusal;
      for (const rule of rules) {
        for (const message of checks[rule](request))
          yield { rule, message, ...(rule === "sticky_refusal" && { status: 200 }) };
      }
      if (inputTokens > (contextWindow ?? Infinity))
        yield { rule: "context_overflow", message: createError().message };
    }

    const [refusal] = listRefusals();
    return {
      ...request,
      refusal,
      responseOptions: {
        rules,
        usage: { ...defaultUsage, inputTokens },
        alwaysReportsUsage: profile === "mistral" || profile === "openrouter",
      },
      createOverflowError: createError,
      recordResponse(blocks, reason) {
        if (rules.has("bound_thinking")) history.recordThinking(request, blocks);
        if (rules.has("sticky_refusal") && reason === "refusal" && !refusal) history.recordRefusal(request);
      },
    };
  };
}

/** The limit that an overflow error states if `contextWindow` is unset, in tokens. */
const defaultContextWindow = 128_000;

function createChecks(history: ResponseHistory): Record<RuleName, RuleCheck> {
  return {
    well_formed_unicode: messages.checkUnicode,
    alternating_roles: messages.checkAlternatingRoles,
    no_user_after_tool: messages.checkUserAfterTool,
    separate_tool_results: messages.checkSeparateToolResults,
    no_prefill: messages.checkPrefill,
    non_empty_content: messages.checkNonEmptyContent,
    non_empty_tool_results: messages.checkNonEmptyToolResults,
    cache_control_limits: messages.checkCacheControl,
    strict_pairing: ({ items }) => findPairingFaults(items),
    object_schemas: tools.checkObjectSchemas,
    tool_name_pattern: tools.checkToolNames,
    call_id_pattern: tools.checkCallIds,
    short_call_ids: tools.checkShortCallIds,
    object_arguments: tools.checkObjectArguments,
    no_reasoning_content: reasoning.checkNoReasoningContent,
    require_reasoning_content: reasoning.checkReasoningContent,
    require_reasoning_details: reasoning.checkReasoningDetails,
    require_thought_signature: reasoning.checkThoughtSignatures,
    bound_thinking: (request) => history.checkThinking(request),
    sticky_refusal: (request) => history.checkRefusals(request),
  };
}

function assertKnownName(kind: string, name: string, knownNames: readonly string[]): void {
  if (!knownNames.includes(name))
    throw new Error(`Unknown ${kind} "${name}": expected one of ${knownNames.join(", ")}.`);
}

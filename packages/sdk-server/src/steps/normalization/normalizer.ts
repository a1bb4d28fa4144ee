import { isDeepStrictEqual } from "node:util";
import type { LanguageModelV4Prompt as Prompt } from "@ai-sdk/provider";
import { adaptations, type Dialect, inferDialect, type RequestTarget } from "./dialect.js";
import { applyReasoningRules, listSignatureFingerprints, omitInvalidSignatures } from "./reasoning.js";
import { alternateRoles, normalizeText } from "./roles.js";
import { inlineToolCalls, normalizeToolCalls } from "./tool-calls.js";
import { listFileFingerprints, normalizeToolResults } from "./tool-results.js";

/** A request in a form that its target accepts. */
export interface NormalizedRequest {
  readonly prompt: Prompt;
  /** `false` if the server rejects prompt caching options. */
  readonly usesPromptCache: boolean;
}

/** Options for normalizing requests. */
export interface NormalizerOptions {
  /**
   * Inserts a short assistant message between tool results and a user message, in requests only.
   * @defaultValue true for Bedrock and Mistral models, and for a server that has rejected that sequence
   */
  readonly bridgeAfterTools?: boolean | undefined;
}

/** The constraints of a model's server that were inferred from rejected requests. */
interface Constraints {
  readonly dialect: Partial<Dialect>;
  /** The fingerprints of rejected signatures and files, oldest first. */
  readonly fingerprints: Set<string>;
}

/** After a fingerprint is evicted, its content causes one more rejected request. */
const maxFingerprintCount = 50_000;

/**
 * Normalizes prompts for a model's server. It applies the rules common to all servers, and infers the
 * others from rejections. One instance serves all sessions of a harness.
 */
export class RequestNormalizer {
  readonly #constraintsByModel = new Map<string, Constraints>();
  readonly #overrides: Partial<Dialect>;
  readonly #mediaTypes: readonly string[] | undefined;

  /** @param options - If `mediaTypes` is set, a tool result's file of any other type is replaced by a placeholder. */
  constructor(options: NormalizerOptions & { readonly mediaTypes?: readonly string[] | undefined } = {}) {
    const { bridgeAfterTools, mediaTypes } = options;
    this.#mediaTypes = mediaTypes;
    this.#overrides = bridgeAfterTools === undefined ? {} : { bridgesAfterTools: bridgeAfterTools };
  }

  /**
   * Calls `send` with the normalized `prompt`. If `send` rejects with an error that matches a known rule, it is called
   * again with a request that satisfies the rule. Each rule is tried at most once.
   *
   * @param send - Must reject if the server refuses the request. The error's `message` and `responseBody` are read.
   * @throws The error of the last call of `send`.
   */
  async sendRequest<Result>(
    target: RequestTarget,
    prompt: Prompt,
    send: (request: NormalizedRequest) => PromiseLike<Result>,
  ): Promise<Result> {
    const key = `${target.provider} ${target.modelId}`;
    const cachedConstraints = this.#constraintsByModel.getOrInsert(key, {
      dialect: {},
      fingerprints: new Set(),
    });
    const normalize = ({ dialect, fingerprints }: Constraints) =>
      normalizeRequest(
        prompt,
        target,
        { ...inferDialect(target), ...cachedConstraints.dialect, ...dialect, ...this.#overrides },
        [cachedConstraints.fingerprints, fingerprints].filter(({ size }) => size > 0),
        this.#mediaTypes,
      );

    const remainingAdaptations = new Set(adaptations);
    let addedConstraints: Constraints = { dialect: {}, fingerprints: new Set() };
    let request = normalize(addedConstraints);

    function adaptRequest(errorText: string): boolean {
      for (const adaptation of remainingAdaptations) {
        const { pattern, dialect, omits } = adaptation;
        if (!pattern.test(errorText)) continue;
        const listFingerprints = omits === "images" ? listFileFingerprints : listSignatureFingerprints;
        const candidate = {
          dialect: { ...addedConstraints.dialect, ...dialect },
          fingerprints: addedConstraints.fingerprints.union(new Set(omits && listFingerprints(prompt))),
        };
        const nextRequest = normalize(candidate);
        if (isDeepStrictEqual(nextRequest, request)) continue;
        remainingAdaptations.delete(adaptation);
        [addedConstraints, request] = [candidate, nextRequest];
        return true;
      }
      return false;
    }

    for (;;) {
      try {
        const result = await send(request);
        // The adaptations are cached only after the server has accepted the request.
        addConstraints(cachedConstraints, addedConstraints);
        return result;
      } catch (error) {
        const { message = "", responseBody = target.getErrorBody?.() ?? "" } = Object(error);
        if (!adaptRequest(`${message}\n${responseBody}`.slice(0, 4000))) throw error;
      }
    }
  }
}

function normalizeRequest(
  input: Prompt,
  { toolNames, supportsToolImages }: RequestTarget,
  dialect: Dialect,
  rejectedSets: readonly ReadonlySet<string>[],
  mediaTypes: readonly string[] | undefined,
): NormalizedRequest {
  const { inlinesToolCalls, usesPromptCache } = dialect;
  const isInlined =
    inlinesToolCalls === "always" || (inlinesToolCalls === "without-tools" && toolNames.length === 0);
  // Fingerprints are computed only after a rejection.
  const isRejected =
    rejectedSets.length > 0
      ? (fingerprint: string) => rejectedSets.some((set) => set.has(fingerprint))
      : undefined;

  let prompt = omitInvalidSignatures(input, isRejected);
  prompt = normalizeToolCalls(prompt, toolNames, dialect.usesShortCallIds);
  prompt = normalizeToolResults(prompt, {
    keepsFiles: supportsToolImages && !isInlined,
    mediaTypes,
    isRejected,
  });
  if (isInlined) prompt = inlineToolCalls(prompt);
  prompt = applyReasoningRules(normalizeText(prompt), dialect);
  return { prompt: alternateRoles(prompt, dialect), usesPromptCache };
}

function addConstraints({ dialect, fingerprints }: Constraints, addedConstraints: Constraints): void {
  Object.assign(dialect, addedConstraints.dialect);
  for (const fingerprint of addedConstraints.fingerprints) fingerprints.add(fingerprint);
  for (const fingerprint of fingerprints) {
    if (fingerprints.size <= maxFingerprintCount) break;
    fingerprints.delete(fingerprint);
  }
}

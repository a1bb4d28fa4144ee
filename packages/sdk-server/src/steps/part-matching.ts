import type { RequestPart } from "./request-parts.js";

/** A user's part, normalized for comparison. */
export interface ComparablePart {
  readonly part: RequestPart;
  /** Trimmed text, or Base64. In a target part, content that has been matched is removed. */
  content: string;
}

/** A rule for matching a source part to a target part. */
interface MatchRule {
  /** Applies only if the target part still has the id of the source part's message. */
  readonly requiresId: boolean;
  /** 0 if the parts do not match. Pairs with higher scores are matched first. */
  score(source: ComparablePart, target: ComparablePart): number;
  /** Returns the target content that can still match other parts. @defaultValue none */
  consume?(source: ComparablePart, target: ComparablePart): string;
}

const wordSegmenter = new Intl.Segmenter(undefined, { granularity: "word" });

const equalityRule: Omit<MatchRule, "requiresId"> = {
  score: (source, target) => Number(source.content === target.content),
};

/** Matches if a hook added text around the message, or merged it with other messages. */
const containmentRule: Omit<MatchRule, "requiresId"> = {
  score: ({ content }, target) => (findPhrase(target.content, content) < 0 ? 0 : content.length),
  consume({ content }, target) {
    const index = findPhrase(target.content, content);
    return `${target.content.slice(0, index)}\n${target.content.slice(index + content.length)}`.trim();
  },
};

/** Matches if a hook converted a file, or rewrote a text and kept at least a third of its words. */
const rewriteRule: MatchRule = {
  requiresId: true,
  score(source, target) {
    if (source.part.kind !== target.part.kind) return 0;
    if (source.part.kind === "file") return 1;
    const sourceTokens = getTokens(source.content);
    const keptFraction = sourceTokens.intersection(getTokens(target.content)).size / sourceTokens.size;
    return keptFraction >= 1 / 3 ? keptFraction : 0;
  },
};

/** Matches a rewritten text that has no id. The Dice coefficient is symmetric, so a longer summary does not match. */
const similarityRule: MatchRule = {
  requiresId: false,
  score(source, target) {
    if (source.part.kind !== "text" || target.part.kind !== "text") return 0;
    const [sourceTokens, targetTokens] = [getTokens(source.content), getTokens(target.content)];
    const coefficient =
      (2 * sourceTokens.intersection(targetTokens).size) / (sourceTokens.size + targetTokens.size);
    return coefficient >= 0.5 ? coefficient : 0;
  },
};

const replacementRule: MatchRule = {
  requiresId: true,
  score: (source, target) => Number(source.part.kind === target.part.kind),
};

/** Returns the rules, most reliable first. With `acceptsEdits`, an id alone identifies a message. */
export function getMatchRules(acceptsEdits: boolean): MatchRule[] {
  return [
    { ...equalityRule, requiresId: true },
    { ...containmentRule, requiresId: true },
    { ...equalityRule, requiresId: false },
    acceptsEdits ? replacementRule : rewriteRule,
    { ...containmentRule, requiresId: false },
    similarityRule,
  ];
}

/**
 * Matches parts by one rule, and removes matched content from `targets`. Of pairs with equal scores, the one
 * with the earlier source is matched.
 *
 * @returns The target of each matched source.
 */
export function applyMatchRule(
  rule: MatchRule,
  sources: readonly ComparablePart[],
  targets: readonly ComparablePart[],
): Map<ComparablePart, ComparablePart> {
  function scorePair(source: ComparablePart, target: ComparablePart): number {
    const hasSameId = target.part.messageIds.some((id) => source.part.messageIds.includes(id));
    return target.content && (hasSameId || !rule.requiresId) ? rule.score(source, target) : 0;
  }
  const pairs = sources.flatMap((source) =>
    targets
      .map((target) => ({ source, target, score: scorePair(source, target) }))
      .filter(({ score }) => score),
  );
  const matches = new Map<ComparablePart, ComparablePart>();
  for (const { source, target } of pairs.sort((left, right) => right.score - left.score)) {
    // An earlier pair may have consumed the target's content.
    if (matches.has(source) || !scorePair(source, target)) continue;
    matches.set(source, target);
    target.content = rule.consume?.(source, target) ?? "";
  }
  return matches;
}

/** Normalizes a part, so that it compares equal across request formats. */
export function toComparablePart(part: RequestPart): ComparablePart {
  const { kind, value } = part;
  if (typeof value !== "string") return { part, content: Buffer.from(value).toString("base64") };
  return { part, content: kind === "file" ? value.replace(/^data:[^,]*,/, "") : value.trim() };
}

/** Returns the index of an occurrence of `phrase` that splits no word of `text`, or -1. */
function findPhrase(text: string, phrase: string): number {
  const splitsWord = (index: number) => index > 0 && /^\w\w$/.test(text.slice(index - 1, index + 1));
  let index = text.indexOf(phrase);
  while (index >= 0 && (splitsWord(index) || splitsWord(index + phrase.length)))
    index = text.indexOf(phrase, index + 1);
  return index;
}

function getTokens(text: string): Set<string> {
  // Segmentation time grows faster than linearly with the input length, so the text is split first.
  const chunks = new Set(text.toLowerCase().match(/\S{1,256}/gu));
  const segments = chunks.values().flatMap((chunk) => wordSegmenter.segment(chunk));
  return new Set(segments.filter(({ isWordLike }) => isWordLike).map(({ segment }) => segment));
}

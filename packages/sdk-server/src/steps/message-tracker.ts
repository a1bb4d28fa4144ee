import { applyMatchRule, getMatchRules, toComparablePart } from "./part-matching.js";
import { extractRequestParts, type RequestPart } from "./request-parts.js";

/**
 * Tracks the pending messages of one request through user hooks and middleware. Each observation is compared
 * with the previous one, and a message is missing once any of its parts is.
 */
export class MessageTracker {
  readonly #pendingIds: ReadonlySet<string>;
  readonly #missingIds = new Set<string>();
  #parts: readonly RequestPart[];
  #hasObservation = false;

  /** @param parts - The conversation that the driver received, before any hook. */
  constructor(parts: readonly RequestPart[], pendingIds: Iterable<string>) {
    this.#parts = parts;
    this.#pendingIds = new Set(pendingIds);
  }

  /** Returns whether every part of the message is in the last observed request. */
  hasWholeMessage(messageId: string): boolean {
    return this.#hasObservation && !this.#missingIds.has(messageId);
  }

  /** Returns whether the request can contain any part of the message. */
  hasAnyPart(messageId: string): boolean {
    return this.#parts.some(({ messageIds }) => messageIds.includes(messageId));
  }

  /** Compares a later form of the request with the previous one. A value that has no messages is ignored. */
  observe(request: unknown, acceptsEdits = false): void {
    const nextParts = extractRequestParts(request);
    if (!nextParts) return;
    this.#hasObservation = true;

    const { sourceStart, targetStart } = this.#findCommonHistory(nextParts);
    const targets = nextParts
      .filter((part, index) => part.kind !== "output" && (index >= targetStart || this.#isPending(part)))
      .map(toComparablePart);
    const candidates = this.#parts.slice(sourceStart).filter(({ kind }) => kind !== "output");
    // If texts are equal, the delivered message is matched first, and then the newest pending message.
    let sources = [
      ...candidates.filter((part) => !this.#isPending(part)),
      ...candidates.filter((part) => this.#isPending(part)).reverse(),
    ]
      .map(toComparablePart)
      .filter(({ content }) => content);

    const matchedIds = new Map<RequestPart, string[]>();
    for (const rule of getMatchRules(acceptsEdits)) {
      if (!sources.some(({ part }) => this.#isPending(part))) break;
      const matches = applyMatchRule(rule, sources, targets);
      for (const [source, { part }] of matches)
        matchedIds.set(part, [...(matchedIds.get(part) ?? []), ...source.part.messageIds]);
      sources = sources.filter((source) => !matches.has(source));
    }

    for (const id of sources.flatMap(({ part }) => part.messageIds)) this.#missingIds.add(id);
    this.#parts = nextParts.map((part) => ({
      ...part,
      messageIds: matchedIds.get(part) ?? part.messageIds.filter((id) => !this.#pendingIds.has(id)),
    }));
  }

  /** Finds the last model output that both observations contain. Pending messages can only be after it. */
  #findCommonHistory(nextParts: readonly RequestPart[]): { sourceStart: number; targetStart: number } {
    const outputIndexes = new Map<RequestPart["value"], number>();
    const firstPendingIndex = this.#parts.findIndex((part) => this.#isPending(part));
    for (const [index, { kind, value }] of this.#parts.entries()) {
      if (kind !== "output" || !value) continue;
      if (index < firstPendingIndex) outputIndexes.set(value, index);
      else outputIndexes.delete(value);
    }
    const targetIndex = nextParts.findLastIndex(
      ({ kind, value }) => kind === "output" && outputIndexes.has(value),
    );
    const sourceIndex = outputIndexes.get(nextParts[targetIndex]?.value ?? "") ?? -1;
    return { sourceStart: sourceIndex + 1, targetStart: targetIndex + 1 };
  }

  #isPending({ messageIds }: RequestPart): boolean {
    return messageIds.some((id) => this.#pendingIds.has(id));
  }
}

import type { UserMessage } from "@midturn/protocol";
import { HarnessError, type HistoryEntry, type TurnContext } from "../harness.js";
import { summarizeInChunks } from "./chunked-summary.js";
import {
  bytesPerToken,
  type Context,
  estimateEntryBytes,
  estimateMessageBytes,
  isSummaryEntry,
  readContext,
} from "./context.js";
import { getOverflowLimits } from "./context-overflow.js";
import { getOversizedInputError } from "./input-size.js";
import { convertEntries } from "./prompt.js";
import type { Summarizer, SummaryModel } from "./summarizer.js";
import { formatTranscript } from "./transcript-text.js";

/** The fraction of the context that stays verbatim after the summary. */
const tailFraction = 0.25;
/** The minimum context size for compaction. */
const minContextBytes = 512;
/** A quarter of the context window is reserved for the response, up to this many tokens. */
const maxReservedTokens = 32_000;
const maxSummaryTokens = 4096;

/** The compaction options of a harness. */
export interface CompactionOptions {
  /** Replaces the summary request to the agent's model. @defaultValue the agent's model, without tools */
  readonly summarize?: Summarizer | undefined;
}

/** The compaction settings of one run. */
export interface CompactionSettings extends CompactionOptions {
  /** The configured context window in tokens. */
  readonly contextWindow?: number | undefined;
  /** The context window that each model's latest overflow error stated, by `SummaryModel.id`. Runs share it. */
  readonly statedContextWindows: Map<string | undefined, number>;
}

/** Decides when to compact the context during one run, and stores the summaries. */
export class Compactor {
  /** Set by the driver. */
  model: SummaryModel | undefined;
  #hasCompacted = false;

  constructor(
    private readonly turn: TurnContext,
    private readonly settings: CompactionSettings,
  ) {}

  /** The context window in tokens, if it is known. */
  get contextWindow(): number | undefined {
    return (
      this.settings.statedContextWindows.get(this.model?.id) ||
      this.settings.contextWindow ||
      this.model?.contextWindow ||
      undefined
    );
  }

  /** Whether the next request would leave too little of a known context window for its response. */
  async isDue(pendingMessages: readonly UserMessage[]): Promise<boolean> {
    const { contextWindow } = this;
    if (!contextWindow) return false;
    const { byteCount, tokenCount } = await readContext(this.turn);
    const pendingTokens = estimateMessageBytes(pendingMessages) / bytesPerToken;
    const maxTokens = contextWindow - Math.min(contextWindow / 4, maxReservedTokens);
    // If the message, the instructions or the tools fill the context window, a summary would free too few tokens.
    const isUseful =
      pendingTokens < contextWindow && byteCount > Math.max(minContextBytes, contextWindow / 3);
    return isUseful && tokenCount + pendingTokens > maxTokens;
  }

  /** Compacts before the context window is exceeded. If the summary request fails, the step's request is still sent. */
  async compactIfDue(pendingMessages: readonly UserMessage[]): Promise<void> {
    if (!(this.settings.summarize ?? this.model) || !(await this.isDue(pendingMessages))) return;
    await this.#compact().catch((error) => {
      if (!(error instanceof HarnessError)) throw error;
    });
  }

  /** Compacts after an overflow error. Returns false if compaction cannot make the request fit. */
  async recoverFromOverflow(error: HarnessError, pendingMessages: readonly UserMessage[]): Promise<boolean> {
    if (getOversizedInputError(pendingMessages, this.settings.contextWindow)) return false;
    const limits = getOverflowLimits(error);
    if (limits.contextWindow) this.settings.statedContextWindows.set(this.model?.id, limits.contextWindow);
    const { contextWindow } = this;
    const { byteCount } = await readContext(this.turn);
    const pendingBytes = estimateMessageBytes(pendingMessages);
    const isInputLarger = pendingBytes > byteCount;
    // A token has at least one byte, so removing the whole context frees at most `byteCount` tokens.
    const promptTokens = limits.promptTokens ?? byteCount + pendingBytes / bytesPerToken;
    const cannotFit = contextWindow !== undefined && promptTokens - byteCount > contextWindow;
    // File sizes are estimates. Requiring two indicators of oversized input ensures compaction for a short message.
    const indicatorCount = [isInputLarger, cannotFit, this.#hasCompacted].filter(Boolean).length;
    return indicatorCount < 2 && this.#compact();
  }

  /** Replaces a prefix of the context with its summary. Returns false if there is nothing to summarize. */
  async #compact(): Promise<boolean> {
    const { turn, model } = this;
    const context = await readContext(turn);
    const prefix = selectPrefix(context);
    const prefixBytes = prefix.reduce((sum, entry) => sum + estimateEntryBytes(entry), 0);
    const lastEntry = prefix.at(-1);
    if (!lastEntry || prefixBytes < minContextBytes * (1 - tailFraction)) return false;

    const prompt = await convertEntries(turn, prefix);
    const transcript = model?.formatTranscript
      ? model.formatTranscript(prompt, await convertEntries(turn, context.entries))
      : formatTranscript(prompt);
    const contextWindow = this.contextWindow ?? context.tokenCount;
    const maxOutputTokens = Math.ceil(Math.min(Math.max(contextWindow / 8, 256), maxSummaryTokens));
    const summarize = this.settings.summarize ?? model?.summarize ?? (async () => "");
    const { text: summary, usage } = await summarizeInChunks(turn, summarize, transcript, {
      chunkLength: this.contextWindow ? Math.ceil(0.85 * contextWindow * bytesPerToken) : transcript.length,
      // Each compaction at least halves its prefix, so repeated overflows terminate.
      maxSummaryLength: Math.min(maxOutputTokens * bytesPerToken, transcript.length / 2, prefixBytes / 2),
      maxOutputTokens,
    });
    const lastEntrySequence = isSummaryEntry(lastEntry)
      ? lastEntry.entry.value.lastEntrySequence
      : lastEntry.sequence;
    await turn.emit({ type: "contextCompacted", summary, lastEntrySequence, ...(usage && { usage }) });
    this.#hasCompacted = true;
    return true;
  }
}

/** Returns the oldest entries, such that the remaining ones are at most `tailFraction` of the context. */
function selectPrefix({ entries, byteCount }: Context): HistoryEntry[] {
  const prefix: HistoryEntry[] = [];
  let remainingBytes = byteCount;
  for (const historyEntry of entries) {
    const isPrefixComplete =
      remainingBytes <= byteCount * tailFraction && historyEntry.entry.case !== "turnEnded";
    // `lastEntrySequence` cannot refer to an entry that has no sequence yet.
    if (isPrefixComplete || !(historyEntry.sequence || isSummaryEntry(historyEntry))) break;
    prefix.push(historyEntry);
    remainingBytes -= estimateEntryBytes(historyEntry);
  }
  return prefix;
}

import type { CompactionSummaryChunk, CompactionUpdate } from "@agentclientprotocol/sdk";
import { formatContent } from "../stdio/input.js";
import type { ThreadRun } from "../stdio/thread-run.js";

/** Reports each compaction of one prompt once, when it completes. */
export class CompactionTracker {
  /** The accumulated summary text, by compaction id. */
  readonly #summaries = new Map<string, string>();
  readonly #completedIds = new Set<string>();

  /** @param isDeclared - Whether the harness declares `compaction`. If not, it reports a custom event instead. */
  constructor(
    private readonly run: ThreadRun,
    private readonly isDeclared: boolean,
  ) {}

  /** Handles a `compaction_summary_chunk`. */
  addSummaryChunk({ compactionId, content }: CompactionSummaryChunk): void {
    this.#summaries.set(compactionId, (this.#summaries.get(compactionId) ?? "") + formatContent([content]));
  }

  /** Handles a `compaction_update`. Its `summary` replaces the chunks. */
  handleUpdate({ compactionId, status, summary: blocks }: CompactionUpdate): void {
    if (blocks !== undefined) this.#summaries.set(compactionId, formatContent(blocks ?? []));
    if (status !== "completed" || this.#completedIds.has(compactionId)) return;
    this.#completedIds.add(compactionId);
    const summary = this.#summaries.get(compactionId);
    this.run.report(
      this.isDeclared
        ? { type: "contextCompacted", summary }
        : { type: "custom", name: "acp.compaction", value: { summary } },
    );
  }
}

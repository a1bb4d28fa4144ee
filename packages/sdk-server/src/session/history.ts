import type { EntryRecord } from "../records.js";
import { type EntryPosition, type EntryQuery, getEntryPosition } from "../store/store.js";

const pageSize = 500;
/** Smaller than `pageSize`, because the end of a backward scan is not known in advance. */
const backwardPageSize = 64;

type ReadEntries = (query: EntryQuery) => Promise<EntryRecord[]>;

/**
 * Returns a function that reads the transcript in pages, for the turn that started at `turnSequence`. Earlier
 * turns are immutable, so their entries are cached until they are garbage collected.
 */
export function createHistoryReader(
  turnSequence: number,
  readEntries: ReadEntries,
): (skipSummarized?: boolean) => AsyncIterable<readonly EntryRecord[]> {
  const caches = new Map<boolean, WeakRef<readonly EntryRecord[]>>();
  return async function* (skipSummarized = false) {
    const cachedEntries =
      caches.get(skipSummarized)?.deref() ??
      (skipSummarized ? await readUnsummarizedEntries(turnSequence, readEntries) : []);
    yield cachedEntries;
    const earlierEntries = [...cachedEntries];
    for (let lastEntry = cachedEntries.at(-1); ;) {
      const from: EntryPosition | undefined = lastEntry && getEntryPosition(lastEntry);
      const page = await readEntries({ toward: "newer", from, limit: pageSize });
      earlierEntries.push(...page.filter((record) => record.turnSequence < turnSequence));
      yield page;
      lastEntry = page[pageSize - 1];
      if (!lastEntry) break;
    }
    caches.set(skipSummarized, new WeakRef(earlierEntries));
  };
}

/** Reads the turns before `turnSequence`, back to the last entry that their latest compaction summarizes. */
async function readUnsummarizedEntries(
  turnSequence: number,
  readEntries: ReadEntries,
): Promise<EntryRecord[]> {
  const records: EntryRecord[] = [];
  let lastSummarizedSequence = 0;
  for (let from: EntryPosition = [turnSequence, 0, 0]; ;) {
    const page = await readEntries({ toward: "older", from, limit: backwardPageSize });
    for (const record of page) {
      records.push(record);
      from = getEntryPosition(record);
      const { entry, sequence } = record.entry ?? {};
      if (entry?.case === "contextCompacted") lastSummarizedSequence ||= entry.value.lastEntrySequence;
      else if (sequence === lastSummarizedSequence) return records.reverse();
    }
    if (page.length < backwardPageSize) return records.reverse();
  }
}

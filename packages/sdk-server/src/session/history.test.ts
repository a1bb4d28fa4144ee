import { create } from "@bufbuild/protobuf";
import { expect, it } from "vitest";
import { EntryRecordSchema } from "../records.js";
import { getEntryPosition } from "../store/store.js";
import { collectStream } from "../testing/test-host.js";
import { createHistoryReader } from "./history.js";

const createRecord = (turnSequence, sequence) =>
  create(EntryRecordSchema, { turnSequence, entry: { sequence } });

it("reads earlier turns once, and the running turn each time, because entries can be inserted into it", async () => {
  const storedRecords = [
    ...Array.from({ length: 1200 }, (_, index) => createRecord(1, index)),
    createRecord(2000, 2002),
  ];
  let readCount = 0;
  const readHistory = createHistoryReader(2000, async ({ from, limit }) => {
    const start = storedRecords.findIndex((record) => `${getEntryPosition(record)}` === `${from}`) + 1;
    const page = storedRecords.slice(start, start + limit);
    readCount += page.length;
    return page;
  });
  expect((await collectStream(readHistory())).flat()).toEqual(storedRecords);

  storedRecords.splice(-1, 0, createRecord(2000, 2003));
  expect((await collectStream(readHistory())).flat()).toEqual(storedRecords);
  expect(readCount).toBe(1201 + 2);
});

it("reads a bounded number of entries before the latest compaction with skipSummarized", async () => {
  const storedRecords = Array.from({ length: 5000 }, (_, index) => createRecord(index + 1, index + 1));
  storedRecords[4990].entry.entry = { case: "contextCompacted", value: { lastEntrySequence: 4900 } };
  let readCount = 0;
  const readHistory = createHistoryReader(5000, async ({ toward, from: [turnSequence], limit }) => {
    const page =
      toward === "newer"
        ? storedRecords.slice(turnSequence, turnSequence + limit)
        : storedRecords
            .slice(0, turnSequence - 1)
            .slice(-limit)
            .reverse();
    readCount += page.length;
    return page;
  });
  expect((await collectStream(readHistory(true))).flat()).toEqual(storedRecords.slice(4899));
  expect(readCount).toBeLessThan(200);
});

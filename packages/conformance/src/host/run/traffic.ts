import { createReadStream, existsSync } from "node:fs";
import { finished } from "node:stream/promises";
import { z } from "zod";
import { parseJson } from "../../provider/formats/json.js";
import { readLines } from "../../read-lines.js";
import type { TimelineEntry } from "../../result.js";
import { truncateText } from "../../text/truncate.js";

/** The file in `MIDTURN_DATA` to which a host may append the messages that it exchanges with its agent. */
export const trafficFileName = "traffic.jsonl";

const maxEntryCount = 300;
const maxSummaryLength = 240;
const recordSchema = z.object({
  time: z.number(),
  sessionId: z.string(),
  from: z.enum(["host", "agent"]),
  message: z.unknown(),
});

/**
 * Returns the last `maxEntryCount` records of `sessionIds` in the traffic file at `path`, as timeline entries.
 * `startTime` is the case's start, in milliseconds since the epoch. Ignores lines that are not records.
 */
export async function readTraffic(
  path: string,
  sessionIds: readonly string[],
  startTime: number,
): Promise<TimelineEntry[]> {
  if (!existsSync(path)) return [];
  const entries: TimelineEntry[] = [];
  const stream = createReadStream(path);
  readLines(stream, (line) => {
    // The file has the records of every session, and a substring search is much faster than parsing.
    if (!sessionIds.some((id) => line.includes(id))) return;
    const { data: record } = recordSchema.safeParse(parseJson(line));
    if (!record || !sessionIds.includes(record.sessionId)) return;
    const text = formatMessage(record.message);
    entries.push({
      atMs: Math.max(record.time - startTime, 0),
      lane: "agent",
      summary: `${record.from === "host" ? "to" : "from"} agent: ${truncateText(text, maxSummaryLength)}`,
      ...(text.length > maxSummaryLength && { detail: truncateText(text, 4000) }),
    });
  });
  await finished(stream);
  return entries.slice(-maxEntryCount);
}

/** Formats `message` as JSON, without the fields that are the same in every JSON-RPC message of a session. */
function formatMessage(message: unknown): string {
  if (typeof message === "string") return message;
  const isConstantField = (key: string) => key === "jsonrpc" || key === "sessionId";
  return JSON.stringify(message, (key, value) => (isConstantField(key) ? undefined : value)) ?? "";
}

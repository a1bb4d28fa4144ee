import type { Capabilities, Limits } from "@midturn/sdk-client";
import { type Block, type Text, text } from "./blocks.js";

type Limit = Exclude<keyof Limits, `$${string}`>;

const limitLabels: Record<Limit, string> = {
  maxTextBytes: "Bytes of text in a message",
  maxFileBytes: "Bytes of files in a message",
  maxParts: "Parts in a message",
  maxMetadataBytes: "Bytes in a metadata map",
  maxQueueDepth: "Messages in a session's queue",
  maxQueueBytes: "Bytes in a session's queue, without files",
  maxImportEntries: "Transcript entries in an import or fork",
  maxImportBytes: "Bytes in an import or fork",
  maxSessionsPerStream: "Sessions on one stream",
  maxStreamsPerSender: "Open streams per sender",
  maxCallsPerSecond: "Calls per second per sender",
  maxTurnsPerSender: "Running turns per sender",
};

const formatLimit = (value: number | undefined): Text => [value ? value.toLocaleString("en") : "not stated"];
const formatMediaTypes = (patterns: readonly string[]) =>
  patterns.length > 0 ? text`${patterns}` : text`none`;

/** Builds the table of an agent's limits and accepted media types. */
export function describeLimits(capabilities: Capabilities): Block {
  return {
    columns: ["Limit", "Value"],
    rows: [
      ...Object.entries(limitLabels).map(([name, label]) => [
        [label],
        formatLimit(capabilities.limits?.[name as Limit]),
      ]),
      [text`Heartbeat interval, in milliseconds`, formatLimit(capabilities.heartbeatIntervalMs)],
      [text`Media types in a message`, formatMediaTypes(capabilities.mediaTypes)],
      [text`Media types in a steer`, formatMediaTypes(capabilities.steerMediaTypes)],
    ],
  };
}

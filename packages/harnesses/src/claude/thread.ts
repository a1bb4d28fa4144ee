import { randomUUID } from "node:crypto";
import { createReadStream } from "node:fs";
import { mkdir, rename, writeFile } from "node:fs/promises";
import { basename, dirname } from "node:path";
import { FailureCode, getToolCalls } from "@midturn/protocol";
import { attributeMessages, type HistoryEntry, type TurnContext } from "@midturn/sdk-server";
import { readLines } from "../read-lines.js";
import { loadMessageBlocks, toStepBlocks } from "./content.js";
import type { Block } from "./sdk.js";

/**
 * Reconciles Claude's thread file with the session's transcript, before a process resumes it.
 *
 * Claude writes the file with a delay, and keeps input that was never answered, so after a crash, a stop or a
 * failure the file can contain less or more than the transcript. The `providerData` of each finished step is the
 * id of its last entry. The file is truncated after the newest such entry, which preserves its reasoning and
 * summaries, and the rest is generated from the transcript. A turn that ended in a refusal is omitted, because the
 * provider refuses every request that contains it.
 */
export async function reconcileThreadFile(file: string, turn: TurnContext): Promise<void> {
  await mkdir(dirname(file), { recursive: true, mode: 0o700 });
  const fileEntries = await readEntries(file);
  let parentUuid: string | null = null;
  let missingEntries: HistoryEntry["entry"][] = [];
  let turnStart = { parentUuid: parentUuid as string | null, missingEntries, entryCount: 0 };
  const usedCallIds = new Set<string>();
  for await (const { entry, providerData } of turn.history()) {
    missingEntries.push(entry);
    if (fileEntries.has(providerData)) {
      const calls = missingEntries.flatMap(({ case: kind, value }) =>
        kind === "step" ? getToolCalls(value) : [],
      );
      for (const { id } of calls) usedCallIds.add(id);
      [parentUuid, missingEntries] = [providerData, []];
    }
    if (entry.case !== "turnEnded") continue;
    if (entry.value.failure?.code === FailureCode.CONTENT_FILTERED) {
      ({ parentUuid, missingEntries } = turnStart);
      missingEntries.length = turnStart.entryCount;
    }
    turnStart = { parentUuid, missingEntries, entryCount: missingEntries.length };
  }

  const lines = [...fileEntries.values()].slice(
    0,
    parentUuid ? [...fileEntries.keys()].indexOf(parentUuid) + 1 : 0,
  );
  const appendEntry = (fields: object) => {
    const [uuid, sessionId, timestamp] = [randomUUID(), basename(file, ".jsonl"), new Date()];
    lines.push(JSON.stringify({ ...fields, uuid, parentUuid, sessionId, timestamp }));
    parentUuid = uuid;
  };
  const appendMessage = (role: "user" | "assistant", content: Block[]) => {
    if (content.length > 0) appendEntry({ type: role, message: { id: randomUUID(), role, content } });
  };

  // Claude refuses to resume an empty file. The model never sees this entry.
  if (!parentUuid)
    appendEntry({ type: "system", subtype: "informational", level: "info", content: "Midturn" });
  const missingMessages = missingEntries.flatMap((entry) => (entry.case === "message" ? entry.value : []));
  const attributedMessages =
    missingMessages.length > 0 ? await attributeMessages(turn, [...missingMessages, ...turn.input]) : [];
  for (const entry of missingEntries) {
    if (entry.case === "message")
      appendMessage("user", await loadMessageBlocks(turn, attributedMessages.splice(0, 1)));
    if (entry.case === "step") {
      const { output, results } = toStepBlocks(entry.value, usedCallIds);
      appendMessage("assistant", output);
      appendMessage("user", results);
    }
  }
  await writeFile(
    `${file}.new`,
    lines.map((line) => `${line}\n`),
  );
  await rename(`${file}.new`, file);
}

/** Returns the id of the thread entry with which the session's last step ended. */
export async function getLastEntryId(turn: TurnContext): Promise<string | undefined> {
  let lastEntryId: string | undefined;
  for await (const { entry, providerData } of turn.history())
    if (entry.case === "step") lastEntryId = providerData;
  return lastEntryId;
}

/** Reads the conversation's lines, by id. Lines without an id are metadata that would be stale after truncation. */
async function readEntries(file: string): Promise<Map<string, string>> {
  const entries = new Map<string, string>();
  for await (const line of readLines(createReadStream(file, { flags: "a+", start: 0 }))) {
    try {
      const { uuid } = JSON.parse(line);
      if (uuid) entries.set(uuid, line);
    } catch {
      // A crash truncated this line, so the lines after it cannot be trusted.
      break;
    }
  }
  return entries;
}

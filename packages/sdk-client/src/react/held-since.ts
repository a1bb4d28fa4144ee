import { QueuePolicy, TurnEndReason } from "@midturn/protocol";
import type { SessionSnapshot } from "../session-view.js";
import type { Edit } from "./draft-storage.js";

type ResumePoint = Omit<NonNullable<Edit["resume"]>, "steeredTurnId">;

const HOLDING_REASONS = [TurnEndReason.STOPPED, TurnEndReason.FAILED];

/** Identifies the last transcript entry, for a later call to `isHeldSince`. */
export function getResumePoint({ transcript }: SessionSnapshot): ResumePoint {
  const lastEntry = transcript.at(-1);
  return { sequence: lastEntry?.sequence ?? 0, entryTurnId: lastEntry?.turnId };
}

/**
 * Whether a stop, a failure or a rewind after the entry would have held the waiting messages. If the entry is no
 * longer in the transcript, as after a rewind or a restore from backup, they stay held.
 */
export function isHeldSince(
  { sequence, entryTurnId }: ResumePoint,
  { turn, transcript }: SessionSnapshot,
): boolean {
  const isEntryMissing =
    entryTurnId !== undefined &&
    !transcript.some((entry) => entry.sequence === sequence && entry.turnId === entryTurnId);
  return (
    isEntryMissing ||
    turn?.stopping?.queue === QueuePolicy.HOLD ||
    transcript.some(
      ({ sequence: entrySequence, entry }) =>
        entrySequence > sequence &&
        entry.case === "turnEnded" &&
        HOLDING_REASONS.includes(entry.value.reason),
    )
  );
}

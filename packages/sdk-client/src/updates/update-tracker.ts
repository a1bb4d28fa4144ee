import { MessageState, Receipt, type Step, type TranscriptEntry, type UserMessage } from "@midturn/protocol";
import type { SessionSnapshot } from "../session-view.js";
import { StepTracker } from "./step-tracker.js";
import type { Update } from "./update.js";

// A restore from a backup can reuse sequence numbers, but not turn ids.
const getEntryKey = ({ sequence, turnId }: TranscriptEntry) => `${sequence} ${turnId}`;

/** Returns the highest sequence that is already reported, and whether earlier entries were removed. */
function compareTranscripts(previousSnapshot: SessionSnapshot | undefined, currentSnapshot: SessionSnapshot) {
  if (!previousSnapshot || previousSnapshot.loadCount === currentSnapshot.loadCount)
    return { knownSequence: previousSnapshot?.sequence ?? 0, hasRemovedEntries: false };
  const { transcript, hasOlder } = previousSnapshot;
  const currentKeys = new Set(currentSnapshot.transcript.map(getEntryKey));
  const unloadedSequence = hasOlder ? (transcript[0]?.sequence ?? 1) - 1 : 0;
  const knownSequence = transcript
    .filter((entry) => currentKeys.has(getEntryKey(entry)))
    .reduce((max, { sequence }) => Math.max(max, sequence), unloadedSequence);
  const lastEntry = transcript.at(-1);
  if (!lastEntry || currentKeys.has(getEntryKey(lastEntry)))
    return { knownSequence, hasRemovedEntries: false };
  // After a long disconnection, the entry may only have moved to an older page.
  const isInLoadedRange =
    !currentSnapshot.hasOlder ||
    currentSnapshot.transcript.some(({ sequence }) => sequence <= lastEntry.sequence);
  return { knownSequence, hasRemovedEntries: isInLoadedRange };
}

/**
 * Creates a function that converts successive snapshots of one view to updates. Its first call reports all that the
 * snapshot contains. It does not report the pages that `loadOlder` adds later.
 *
 * @example
 * ```ts
 * const getUpdates = createUpdateTracker();
 * session.view.subscribe((snapshot) => {
 *   for (const update of getUpdates(snapshot)) if (update.type === "text") process.stdout.write(update.text);
 * });
 * ```
 */
export function createUpdateTracker(): (snapshot: SessionSnapshot) => Update[] {
  let previousSnapshot: SessionSnapshot | undefined;
  let openStep: StepTracker | undefined;
  /** The turn of the latest step in the transcript. */
  let lastOutputTurnId: string | undefined;
  /** The messages that were reported before their inferred receipt. */
  const unconfirmedIds = new Set<string>();

  function* discardOpenStep(): Iterable<Update> {
    if (openStep) yield openStep.createUpdate({ type: "stepDiscarded" });
    openStep = undefined;
  }

  function* trackStep(turnId: string, step: Step, snapshot?: SessionSnapshot): Iterable<Update> {
    if (openStep?.turnId !== turnId || openStep.stepNumber !== step.number) yield* discardOpenStep();
    openStep ??= new StepTracker(turnId, step.number);
    yield* openStep.getUpdates(step, snapshot);
    if (snapshot) return;
    yield openStep.createUpdate({ type: "stepEnded", step });
    openStep = undefined;
    lastOutputTurnId = turnId;
  }

  function* trackMessage(turnId: string, message: UserMessage): Iterable<Update> {
    // A message precedes its step, so an earlier step that is still open here was abandoned.
    if (openStep && (openStep.turnId !== turnId || openStep.stepNumber < message.step))
      yield* discardOpenStep();
    yield { type: "message", turnId, message, isSteer: turnId === lastOutputTurnId };
  }

  function* trackEntry({ entry, turnId }: TranscriptEntry): Iterable<Update> {
    if (entry.case === "message" && !unconfirmedIds.delete(entry.value.id))
      yield* trackMessage(turnId, entry.value);
    if (entry.case === "step") yield* trackStep(turnId, entry.value);
    if (entry.case === "contextCompacted")
      yield { type: "contextCompacted", turnId, compaction: entry.value };
    if (entry.case !== "turnEnded") return;
    yield* discardOpenStep();
    yield { type: "turnEnded", turnId, turnEnded: entry.value };
  }

  /** An inferred receipt arrives after the answer, so such a message is reported once it is taken. */
  function* trackUnconfirmedMessages(
    { queue, capabilities }: SessionSnapshot,
    turnId: string,
    maxStep: number,
  ) {
    if (capabilities?.receipt !== Receipt.INFERRED) return;
    for (const message of queue) {
      if (message.state !== MessageState.PROCESSING) unconfirmedIds.delete(message.id);
      else if (message.turnId === turnId && message.step <= maxStep && !unconfirmedIds.has(message.id)) {
        unconfirmedIds.add(message.id);
        yield* trackMessage(turnId, message);
      }
    }
  }

  function* trackTranscript(snapshot: SessionSnapshot): Iterable<Update> {
    const { transcript } = snapshot;
    const { knownSequence, hasRemovedEntries } = compareTranscripts(previousSnapshot, snapshot);
    if (hasRemovedEntries) {
      yield* discardOpenStep();
      yield { type: "entriesRemoved" };
    }
    // An entry has the sequence of the event that created it, so older pages and known entries have lower sequences.
    for (const entry of transcript.filter(({ sequence }) => sequence > knownSequence)) {
      if (entry.entry.case === "step")
        yield* trackUnconfirmedMessages(snapshot, entry.turnId, entry.entry.value.number);
      yield* trackEntry(entry);
    }
  }

  function* trackSnapshot(snapshot: SessionSnapshot): Iterable<Update> {
    const { transcript, turn, queue } = snapshot;
    const openRequests = [...snapshot.approvals, ...snapshot.inputRequests];
    for (const { id } of [...(previousSnapshot?.approvals ?? []), ...(previousSnapshot?.inputRequests ?? [])])
      if (!openRequests.some((request) => request.id === id)) yield { type: "requestResolved", id };

    if (transcript !== previousSnapshot?.transcript) yield* trackTranscript(snapshot);
    if (openStep && (openStep.turnId !== turn?.id || openStep.stepNumber !== turn.step?.number))
      yield* discardOpenStep();
    const hasOutput = turn?.step && turn.step.parts.length > 0;
    yield* trackUnconfirmedMessages(snapshot, turn?.id ?? "", hasOutput ? turn.stepCount : Infinity);
    if (turn?.step && hasOutput) yield* trackStep(turn.id, turn.step, snapshot);

    if (queue === previousSnapshot?.queue) return;
    const previousStates = new Map(previousSnapshot?.queue.map(({ id, state }) => [id, state]));
    for (const message of queue)
      if (previousStates.get(message.id) !== message.state) yield { type: "queueStatus", message };
  }

  return (snapshot) => {
    const updates = [...trackSnapshot(snapshot)];
    previousSnapshot = snapshot;
    return updates;
  };
}

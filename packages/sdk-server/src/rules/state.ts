import type { Capabilities, FoldedSession, InputAnswer, SessionEvent } from "@midturn/protocol";
import type {
  EntryRecord,
  MessageRecord,
  RequestRecord,
  RunRecord,
  TurnRecord,
  TurnRequest,
} from "../records.js";
import type { Behavior } from "./mid-stream-behavior.js";

/** The immutable state of a session. Its size does not depend on the history. */
export interface SessionState extends Readonly<Omit<FoldedSession, "transcript">> {
  readonly logId: string;
  /** `SessionRecord.format1Sequence`. */
  readonly format1Sequence: number;
  /** The event at `sequence`. Undefined while the log is empty. */
  readonly lastEvent: SessionEvent | undefined;
  /** The internal record of each message in `queue`, in the same order. */
  readonly records: MessageRecord[];
  /** The total size of `queue`, as counted toward `maxQueueBytes`. */
  readonly queueBytes: number;
  /** Set whenever `turn` is. */
  readonly run: RunRecord | undefined;
  readonly saved: string | undefined;
  /** The sequence of the latest `rewound` event. Earlier cursors have expired. */
  readonly rewindSequence?: number | undefined;
  /** When the host must apply `wake`, in milliseconds since the Unix epoch. Set while a burst is delayed. */
  readonly wakeTime?: number | undefined;
  readonly turnRequest?: TurnRequest | undefined;
}

/** The properties of a session's agent that the rules depend on. */
export interface AgentRules {
  readonly capabilities: Capabilities;
  readonly midStreamBehavior: Behavior;
  readonly maxSteps: number;
  readonly startsLate?: boolean | undefined;
}

/** The inputs of a decision other than the state and the command. */
export interface DecisionContext {
  readonly now: number;
  /** A random prefix for new turn and approval ids, which keeps them unique when a restored log reuses sequences. */
  readonly idPrefix: string;
  readonly agent: AgentRules;
  readonly host: HostRole;
  /** The stored records that the command refers to, if they exist. */
  readonly prefetched: PrefetchedRecords;
}

/** The host that makes the decision. */
export interface HostRole {
  readonly id: string;
  /** Whether it runs turns. If false, a turn that starts here waits for another host. */
  readonly claimsTurns: boolean;
}

/** Records that are read from the store, because they may no longer be in the state. */
export interface PrefetchedRecords {
  readonly message?: MessageRecord | undefined;
  readonly turn?: TurnRecord | undefined;
  readonly request?: RequestRecord | undefined;
  /** The entry of the message that a rewind replaces, if it is in the transcript. */
  readonly replacedEntry?: EntryRecord | undefined;
}

/** The next state, and the records that must be committed before it becomes visible. */
export interface Decision {
  readonly state: SessionState;
  readonly events: readonly SessionEvent[];
  readonly messages: ReadonlyMap<string, MessageRecord>;
  readonly entries: readonly EntryRecord[];
  readonly turns: readonly TurnRecord[];
  readonly requests: readonly RequestRecord[];
  /** Set by a rewind. This entry and all later ones are deleted before `entries` are added. */
  readonly firstRemovedEntry: EntryRecord | undefined;
  /** Set by `consumeInput`, unless the request was cancelled. */
  readonly consumedAnswer: InputAnswer | undefined;
  /** The contents of the files that the harness reported, by file id. */
  readonly files: ReadonlyMap<string, Uint8Array>;
}

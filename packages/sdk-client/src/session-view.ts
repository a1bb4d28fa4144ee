import type {
  Approval,
  Capabilities,
  InputRequest,
  Session,
  SessionEvent,
  ToolProgress,
  TranscriptEntry,
  Turn,
  UserMessage,
} from "@midturn/protocol";
import type { Connection, Live } from "./live.js";
import type { OutboxEntry } from "./outbox.js";

/** An immutable snapshot of a session. Unchanged values keep their identity in the next snapshot. */
export interface SessionSnapshot extends Connection {
  /** Unset until the first snapshot has loaded. */
  readonly session: Session | undefined;
  /** Unset until the first snapshot has loaded. */
  readonly capabilities: Capabilities | undefined;
  /** The pages loaded so far, oldest entry first. */
  readonly transcript: readonly TranscriptEntry[];
  /** Whether `loadOlder` has another page to load. */
  readonly hasOlder: boolean;
  /** The running turn, with its current step's output so far. */
  readonly turn: Turn | undefined;
  /** Every stored message that is neither delivered nor withdrawn, in delivery order. */
  readonly queue: readonly UserMessage[];
  /** The running turn's open approvals. */
  readonly approvals: readonly Approval[];
  /** The running turn's open input requests. */
  readonly inputRequests: readonly InputRequest[];
  /** The latest progress of each running tool call, by call id. It has only reports received since the last load. */
  readonly toolProgress: ReadonlyMap<string, ToolProgress>;
  /** This client's sends that are not yet in `queue` or `transcript`, oldest first. */
  readonly outbox: readonly OutboxEntry[];
  /** The sequence of the latest event that this snapshot reflects. */
  readonly sequence: number;
  /**
   * The number of snapshots loaded from the host. When it changes, revalidate state derived from earlier
   * events: a rewind removes entries, and after a restore from backup, `sequence` can decrease and sequences are reused.
   */
  readonly loadCount: number;
}

/** A live view of one session. */
export interface SessionView extends Live<SessionSnapshot> {
  /**
   * Calls `listener` with each new event, once and in order, after the snapshot reflects it. Events covered
   * by a newly loaded snapshot are not replayed. Returns a function that unsubscribes.
   */
  onEvent(listener: (event: SessionEvent) => void): () => void;
  /** Loads the next older page and prepends it to the transcript. */
  loadOlder(): Promise<void>;
}

import type { UserMessage } from "@midturn/protocol";
import type { Report } from "@midturn/sdk-server";

/** The progress of one submission. `queued` and `started` come from Claude's lifecycle frames. */
type SubmissionState = "sent" | "queued" | "started";

/** Tracks the messages of a run, from their submission until the response to a request that contained them. */
export class ReceiptTracker {
  readonly #submissions = new Map<string, { readonly messageIds: string[]; progress: SubmissionState }>();

  /** Whether every tracked message has been reported as delivered. */
  get areAllDelivered(): boolean {
    return this.#submissions.size === 0;
  }

  /** Tracks `messages` as one submission, and returns the UUID under which to send it to Claude. */
  trackMessages(messages: readonly UserMessage[], progress: SubmissionState = "sent"): string {
    const uuid = crypto.randomUUID();
    this.#submissions.set(uuid, { messageIds: messages.map(({ id }) => id), progress });
    return uuid;
  }

  /** Applies a lifecycle frame. */
  updateProgress(uuid: string, state: string): void {
    const submission = this.#submissions.get(uuid);
    if (submission && (state === "queued" || state === "started")) submission.progress = state;
  }

  /** Returns whether any submission has this `progress`. */
  hasProgress(progress: SubmissionState): boolean {
    return [...this.#submissions.values()].some((submission) => submission.progress === progress);
  }

  /** Returns `delivered` reports for every started submission. Call it when the model begins to answer. */
  takeDeliveredReports(): Report[] {
    const startedSubmissions = [...this.#submissions].filter(([, { progress }]) => progress === "started");
    for (const [uuid] of startedSubmissions) this.#submissions.delete(uuid);
    return startedSubmissions.map(([, { messageIds }]) => ({ type: "delivered", messageIds }));
  }

  /** Creates `returned` reports for undelivered messages. Valid only if the process is then terminated. */
  createReturnedReports(): Report[] {
    return [...this.#submissions.values()].map(({ messageIds, progress }) => ({
      type: "returned",
      messageIds,
      mayHaveBeenSeen: progress === "started",
    }));
  }
}

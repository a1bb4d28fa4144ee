import type { LanguageModelV4Message } from "@ai-sdk/provider";
import type { UserMessage } from "@midturn/protocol";
import { HarnessError, type Report } from "../harness.js";
import { MessageTracker } from "./message-tracker.js";
import { extractRequestParts, type RequestPart } from "./request-parts.js";

/** Tracks one run's taken messages that have no receipt, and which of them each model request contained. */
export class PendingMessages {
  readonly messages: UserMessage[];
  /** Messages that were in a failed request that a model may have read. */
  readonly #exposedIds = new Set<string>();
  /** The conversation that the driver has received so far. */
  #conversationParts: RequestPart[] = [];
  /** Tracks the open request. */
  #tracker: MessageTracker | undefined;

  constructor(private readonly input: readonly UserMessage[]) {
    this.messages = [...input];
  }

  get #ids(): string[] {
    return this.messages.map(({ id }) => id);
  }

  /** Records messages that the driver received. With `replaces`, they are its whole conversation. */
  recordConversation(
    messages: readonly LanguageModelV4Message[],
    { replaces = false }: { replaces?: boolean } = {},
  ): void {
    const earlierParts = replaces ? [] : this.#conversationParts;
    this.#conversationParts = earlierParts.concat(extractRequestParts(messages) ?? []);
  }

  /** Discards the observations of the previous request. */
  startRequest(): void {
    this.#tracker = undefined;
  }

  /** See `StepEngine.observeRequest`. Returns an error if hooks removed all of the run's input. */
  observeRequest(request: unknown, acceptsEdits: boolean | undefined): HarnessError | undefined {
    const ids = this.#ids;
    if (ids.length === 0) return undefined;
    const tracker = this.#tracker ?? new MessageTracker(this.#conversationParts, ids);
    this.#tracker = tracker;
    tracker.observe(request, acceptsEdits);
    if (ids[0] !== this.input[0]?.id || ids.some((id) => tracker.hasWholeMessage(id))) return undefined;
    return new HarnessError(
      "provider_refused",
      `A hook or middleware of the agent removed message "${ids[0]}", or a part of it, from the model request.`,
    );
  }

  /**
   * Removes every message, and returns the reports that deliver those in the open request and return the others.
   *
   * @throws Error if the request was not observed.
   */
  takeReceipts(): Report[] {
    const [ids, tracker] = [this.#ids, this.#tracker];
    if (ids.length === 0) return [];
    if (!tracker) throw new Error("The driver must call observeRequest() before it reports a response.");
    this.messages.length = 0;
    const droppedIds = ids.filter((id) => !tracker.hasWholeMessage(id));
    return [
      { type: "delivered", messageIds: ids.filter((id) => tracker.hasWholeMessage(id)) },
      ...droppedIds.map((id): Report => {
        const mayHaveBeenSeen = tracker.hasAnyPart(id) || this.#exposedIds.has(id);
        return { type: "returned", messageIds: [id], mayHaveBeenSeen };
      }),
    ];
  }

  /** Returns the ids of the pending messages that the open request may contain, wholly or partly. */
  listSentIds(): string[] {
    return this.#ids.filter((id) => this.#tracker?.hasAnyPart(id));
  }

  /** Records that a model may have read the open request, which failed. */
  recordExposure(): void {
    for (const id of this.listSentIds()) this.#exposedIds.add(id);
  }
}

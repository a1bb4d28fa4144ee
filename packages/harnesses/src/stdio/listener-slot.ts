/**
 * Passes the messages of one thread to the run that listens to it. If the agent starts a turn by itself while no run
 * listens, that turn's messages are buffered until a run attaches.
 */
export class ListenerSlot<Listener> {
  /** Called when the agent has started a turn that needs a run. */
  onAgentTurn: () => void = () => {};
  #listener: Listener | undefined;
  readonly #bufferedDispatches: (() => void)[] = [];

  /** Whether the agent has started a turn that no run has attached to yet. */
  get hasAgentTurn(): boolean {
    return this.#bufferedDispatches.length > 0;
  }

  /** Sets the listener, and passes it the buffered messages in order. If it detaches, the rest are redispatched. */
  attach(listener: Listener): void {
    this.#listener = listener;
    for (const dispatchBuffered of this.#bufferedDispatches.splice(0)) dispatchBuffered();
  }

  /** Removes `listener`. Call it synchronously on a turn's last message, since the next can start an agent turn. */
  detach(listener: Listener): void {
    if (this.#listener === listener) this.#listener = undefined;
  }

  /**
   * Calls `deliver` with the listener, at once if there is one, and resolves to its result. Resolves to undefined for
   * a message that belongs to no turn.
   *
   * @param startsTurn - Whether the message indicates that the agent has started a turn.
   */
  async dispatch<Result>(
    deliver: (listener: Listener) => Result | Promise<Result>,
    startsTurn = false,
  ): Promise<Result | undefined> {
    if (this.#listener) return deliver(this.#listener);
    if (!(startsTurn || this.hasAgentTurn)) return undefined;
    return new Promise((resolve) => {
      const bufferedCount = this.#bufferedDispatches.push(() => resolve(this.dispatch(deliver, startsTurn)));
      if (bufferedCount === 1) this.onAgentTurn();
    });
  }
}

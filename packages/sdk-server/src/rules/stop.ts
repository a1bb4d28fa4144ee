import { QueuePolicy, type Turn, TurnEndReason, type TurnStopping } from "@midturn/protocol";
import { cancelApprovals } from "./approvals.js";
import type { Caller, Stop } from "./commands.js";
import type { Draft } from "./draft.js";
import { cancelInputs } from "./inputs.js";
import { checkTurnControl } from "./permissions.js";
import { holdQueue } from "./queue.js";

/** Applies a user's stop request to `turn`. */
export function stopTurn(
  draft: Draft,
  caller: Caller,
  turn: Turn,
  { graceful, queue }: Pick<Stop, "graceful" | "queue">,
): void {
  checkTurnControl(caller, turn.sender, "Stopping another sender's turn");
  if (graceful) draft.requireFeature("graceful_stop");
  if (!turn.ended)
    requestTurnStop(draft, { reason: TurnEndReason.STOPPED, graceful, queue: queue || QueuePolicy.HOLD });
}

/** Requests an immediate stop of the running turn. The queue continues. */
export function interruptTurn(draft: Draft): void {
  requestTurnStop(draft, { reason: TurnEndReason.INTERRUPTED, graceful: false, queue: QueuePolicy.CONTINUE });
}

/** Requests a stop of the running turn. Merged with an earlier request, immediate and `HOLD` take precedence. */
export function requestTurnStop(draft: Draft, request: Omit<TurnStopping, "$typeName">): void {
  const previousStop = draft.turn.stopping;
  const beginsHold = request.queue === QueuePolicy.HOLD && previousStop?.queue !== QueuePolicy.HOLD;
  const graceful = request.graceful && (previousStop?.graceful ?? true);
  if (previousStop && !beginsHold && graceful === previousStop.graceful) return;

  const { reason, queue } = previousStop && !beginsHold ? previousStop : request;
  draft.emit({ case: "turnStopping", value: { reason, graceful, queue } });
  if (beginsHold) holdQueue(draft, "turn_stopped");
  if (graceful) return;
  cancelApprovals(draft);
  cancelInputs(draft);
}

/** Whether a turn is stopping with `QueuePolicy.HOLD`, which also holds returned messages and sends with its id. */
export function isHoldingQueue({ stopping }: Turn): boolean {
  return stopping?.queue === QueuePolicy.HOLD;
}

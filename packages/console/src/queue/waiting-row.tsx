import { MessageState, Mode, type SessionHandle, textOf, type UserMessage } from "@midturn/sdk-client";
import type { StatusLabel } from "@midturn/sdk-client/labels";
import { memo, type ReactNode } from "react";
import { Button } from "../ui/button.js";
import { getFileParts } from "../ui/files.js";
import type { RunAction } from "../ui/use-action.js";
import { QueueRow } from "./row.js";

const { STEERING, HELD, FAILED, UNCONFIRMED } = MessageState;

/** The `beforeId` of each move: empty for the last position, and undefined if the move is not possible. */
interface MoveTargets {
  up: string | undefined;
  down: string | undefined;
}

interface WaitingRowProps extends StatusLabel, MoveTargets {
  session: SessionHandle;
  message: UserMessage;
  /** The running turn, if the message can steer or interrupt it. */
  turnId: string | undefined;
  canEdit: boolean;
  canSteer: boolean;
  runAction: RunAction;
  onEdit(message: UserMessage): void;
}

/** Returns the move targets of `queue[index]`, within its segment: the waiting steers, or its group. */
export function getMoveTargets(queue: readonly UserMessage[], index: number): MoveTargets {
  const getSegment = (message?: UserMessage) => (message?.state === STEERING ? "steers" : message?.group);
  const getNeighborId = (offset: number) =>
    getSegment(queue[index + offset]) === getSegment(queue[index]) ? queue[index + offset]?.id : undefined;
  return { up: getNeighborId(-1), down: getNeighborId(1) && (getNeighborId(2) ?? "") };
}

/** A queue row for a stored message. Its props are shallowly stable, so text deltas do not re-render it. */
export const WaitingRow: (props: WaitingRowProps) => ReactNode = memo((props: WaitingRowProps) => {
  const { session, message, turnId, canEdit, canSteer, up, down, runAction, onEdit } = props;
  const { state } = message;
  const getHandle = () => session.message(message);
  const needsRetry = state === FAILED || state === UNCONFIRMED;
  const sendNow = () => runAction(() => getHandle().changeMode(canSteer ? "steer" : "interrupt", { turnId }));

  return (
    <QueueRow text={textOf(message)} files={getFileParts(message.content)} status={props}>
      {canEdit && (
        <>
          {turnId && state !== STEERING && !needsRetry && message.mode !== Mode.CONTEXT && (
            <Button
              icon={canSteer ? "steer" : "interrupt"}
              title={canSteer ? "Send it now, into the running turn" : "Send it now, ending the running turn"}
              onClick={sendNow}
            >
              {canSteer ? "Send now" : "Stop and send"}
            </Button>
          )}
          {(up !== undefined || down !== undefined) && (
            <>
              <Button
                icon="up"
                label="Move up"
                unavailable={!up}
                onClick={() => runAction(() => getHandle().move(up))}
              />
              <Button
                icon="down"
                label="Move down"
                unavailable={down === undefined}
                onClick={() => runAction(() => getHandle().move(down || undefined))}
              />
            </>
          )}
          {needsRetry ? (
            <Button icon="retry" onClick={() => runAction(() => getHandle().release())}>
              Retry
            </Button>
          ) : (
            <Button
              icon={state === HELD ? "release" : "hold"}
              label={state === HELD ? "Release" : "Hold"}
              onClick={() => runAction(() => (state === HELD ? getHandle().release() : getHandle().hold()))}
            />
          )}
          <Button icon="edit" label="Edit" onClick={() => onEdit(message)} />
        </>
      )}
      <Button icon="close" label="Remove" onClick={() => runAction(() => getHandle().withdraw())} />
    </QueueRow>
  );
});

import {
  Feature,
  hasFeature,
  isChangeable,
  MessageState,
  type SessionHandle,
  type SessionSnapshot,
} from "@midturn/sdk-client";
import { describeMessage, describeSend } from "@midturn/sdk-client/labels";
import { type Composer, useEditor } from "@midturn/sdk-client/react";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { useFocusFallback } from "../ui/focus.js";
import { ErrorAlert } from "../ui/status.js";
import { useAction } from "../ui/use-action.js";
import { EditRow } from "./edit-row.js";
import { OutboxRow, RefusedRow } from "./unsent-rows.js";
import { getMoveTargets, WaitingRow } from "./waiting-row.js";

const { HELD, QUEUED, STEERING } = MessageState;
const PAGE_SIZE = 50;

interface QueueProps {
  session: SessionHandle;
  view: SessionSnapshot;
  composer: Composer;
}

/** Lists the messages that no turn has taken, in delivery order. */
export function Queue({ session, view, composer }: QueueProps): ReactNode {
  const editor = useEditor(session);
  const [runAction, error] = useAction();
  const [visibleCount, setVisibleCount] = useState(PAGE_SIZE);
  const focusFallback = useFocusFallback();
  const { turn, capabilities } = view;
  const waitingMessages = view.queue.filter(isChangeable);
  const outbox = view.outbox.filter(
    ({ error, id }) => !error || !composer.refused.some((other) => other.id === id),
  );
  const findEdit = (id: string) => editor.edits.find((edit) => edit.id === id);
  const orphanedEdits =
    view.session || view.error
      ? editor.edits.filter((edit) => !waitingMessages.some(({ id }) => id === edit.id))
      : [];
  const heldMessages = waitingMessages.filter(({ id, state }) => state === HELD && !findEdit(id));
  const rowCount = waitingMessages.length + outbox.length + composer.refused.length + orphanedEdits.length;
  const canEdit = capabilities !== undefined && hasFeature(capabilities, Feature.QUEUE_EDITING);
  const canSteer = describeSend(view, "steer").effect === "steer";

  async function releaseAll() {
    if (editor.edits.length === 0) return session.updateQueue("release");
    // A message that is being edited must stay held.
    for (const message of heldMessages) await session.message(message).release();
    return undefined;
  }

  return (
    <div className="queue-area" {...focusFallback}>
      {rowCount > 0 && (
        <section
          className={`queue ${rowCount === outbox.length ? "delayed" : ""}`}
          aria-label="Waiting messages"
        >
          <div className="row">
            <h2 className="grow">{rowCount} waiting</h2>
            {heldMessages.length > 0 && (
              <Button
                className="tone-attention"
                variant="outline"
                icon="release"
                onClick={() => runAction(releaseAll)}
              >
                Release all
              </Button>
            )}
            {waitingMessages.some(({ state }) => state === QUEUED || state === STEERING) && (
              <Button onClick={() => runAction(() => session.updateQueue("hold"))}>Hold all</Button>
            )}
            {waitingMessages.length > 1 && (
              <ClearButton onClear={() => runAction(() => session.updateQueue("clear"))} />
            )}
          </div>
          <ol>
            {waitingMessages.map((message, index) => {
              const edit = findEdit(message.id);
              if (edit)
                return <EditRow key={`edit ${edit.id}`} edit={edit} editor={editor} message={message} />;
              if (index >= visibleCount) return null;
              return (
                <WaitingRow
                  key={message.id}
                  {...describeMessage(message, turn)}
                  {...getMoveTargets(waitingMessages, index)}
                  {...{ session, message, canEdit, canSteer, runAction }}
                  turnId={turn && !turn.stopping ? turn.id : undefined}
                  onEdit={editor.start}
                />
              );
            })}
            {waitingMessages.length > visibleCount && (
              <li className="waiting">
                <Button onClick={() => setVisibleCount(visibleCount + PAGE_SIZE)}>Show more</Button>
              </li>
            )}
            {orphanedEdits.map((edit) => (
              <EditRow key={`edit ${edit.id}`} edit={edit} editor={editor} message={undefined} />
            ))}
            {composer.refused.map((unsent) => (
              <RefusedRow key={unsent.id} unsent={unsent} composer={composer} />
            ))}
            {outbox.map((entry) => (
              <OutboxRow key={entry.id} entry={entry} composer={composer} />
            ))}
          </ol>
        </section>
      )}
      <ErrorAlert error={editor.error} />
      <ErrorAlert error={error} />
    </div>
  );
}

function ClearButton({ onClear }: { onClear(): void }) {
  const [isConfirming, setConfirming] = useState(false);
  return (
    <Button
      className={isConfirming ? "tone-error" : ""}
      variant={isConfirming ? "outline" : "plain"}
      onBlur={() => setConfirming(false)}
      onClick={({ detail }) => (isConfirming && detail < 2 ? onClear() : setConfirming(true))}
    >
      {isConfirming ? "Remove them all" : "Clear"}
    </Button>
  );
}

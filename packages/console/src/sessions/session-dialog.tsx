import type { Session, SessionHandle } from "@midturn/sdk-client";
import { forgetDrafts } from "@midturn/sdk-client/react";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { Dialog } from "../ui/dialog.js";
import { ErrorAlert } from "../ui/status.js";
import { useAction } from "../ui/use-action.js";

interface SessionDialogProps {
  handle: SessionHandle;
  session: Session;
  onClose(): void;
  onDeleted(id: string): void;
}

/** Renames or deletes a session. */
export function SessionDialog({ handle, session, onClose, onDeleted }: SessionDialogProps): ReactNode {
  const [title, setTitle] = useState(session.metadata.title ?? "");
  const [isConfirming, setConfirming] = useState(false);
  const [runAction, error] = useAction();

  async function deleteSession() {
    await handle.delete();
    forgetDrafts(handle.id);
    onDeleted(handle.id);
  }

  return (
    <Dialog title="Session" onClose={onClose}>
      <form
        onSubmit={(event) => {
          event.preventDefault();
          const dialog = event.currentTarget.closest("dialog");
          runAction(() => handle.update({ ...session.metadata, title }).then(() => dialog?.close()));
        }}
      >
        <label htmlFor="title">Title</label>
        <div className="row">
          <input
            id="title"
            className="grow"
            value={title}
            onChange={({ target }) => setTitle(target.value)}
          />
          <Button type="submit" variant="solid">
            Rename
          </Button>
        </div>
        <p className="small">
          Its id is <code>{session.id}</code>
        </p>
      </form>
      <div className="row">
        <p className="small grow">Deleting stops the running turn and permanently erases the conversation.</p>
        <Button
          className="tone-error"
          variant={isConfirming ? "solid" : "outline"}
          icon="trash"
          // Do not treat the second click of a double click as the confirmation.
          onClick={({ detail }) =>
            isConfirming && detail < 2 ? runAction(deleteSession) : setConfirming(true)
          }
        >
          {isConfirming ? "Delete for good" : "Delete"}
        </Button>
      </div>
      <ErrorAlert error={error} />
    </Dialog>
  );
}

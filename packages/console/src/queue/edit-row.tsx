import { MessageState, type UserMessage } from "@midturn/sdk-client";
import type { StatusLabel } from "@midturn/sdk-client/labels";
import type { Edit, Editor } from "@midturn/sdk-client/react";
import { type ReactNode, useLayoutEffect, useRef } from "react";
import { Button } from "../ui/button.js";
import { FileChips } from "../ui/files.js";
import { Icon } from "../ui/icon.js";
import { Status } from "../ui/status.js";

interface EditRowProps {
  edit: Edit;
  editor: Editor;
  /** Undefined once the message has left the queue. */
  message: UserMessage | undefined;
}

/** A queue row for an open edit. */
export function EditRow({ edit, editor, message }: EditRowProps): ReactNode {
  const { id } = edit;
  const textareaRef = useRef<HTMLTextAreaElement>(null);
  const status = describeEdit(message, edit);

  // An edit opened in another tab must not take the focus from the composer.
  useLayoutEffect(() => {
    if (document.activeElement !== document.body) return;
    textareaRef.current?.focus();
    textareaRef.current?.setSelectionRange(
      textareaRef.current.value.length,
      textareaRef.current.value.length,
    );
  }, []);

  return (
    <li className={`waiting editing tone-${status.tone}`}>
      <Icon name="edit" />
      <div className="waiting-body">
        <textarea
          {...editor.inputProps(edit)}
          ref={textareaRef}
          aria-label="Edit the message"
          dir="auto"
          rows={1}
        />
        <FileChips
          files={edit.files}
          onRemove={(file) => editor.change(id, { files: edit.files.filter((other) => other !== file) })}
        />
        <div className="row">
          <span className="grow">
            <Status status={status} />
          </span>
          <Button onClick={() => editor.cancel(id)}>{message ? "Cancel" : "Discard"}</Button>
          <Button
            className="tone-active"
            variant="solid"
            onClick={() => (message ? editor.save(id) : editor.moveToBox(id))}
          >
            {message ? "Save" : "Move to the message box"}
          </Button>
        </div>
      </div>
    </li>
  );
}

function describeEdit(message: UserMessage | undefined, { resume }: Edit): Omit<StatusLabel, "text"> {
  if (!message) return { label: "too late", detail: "the message has been sent or removed", tone: "error" };
  const isDeliverable = message.state === MessageState.QUEUED || message.state === MessageState.STEERING;
  const heldDetail = resume ? "held until you save or cancel" : "it won't run until you release it";
  const detail = isDeliverable ? "not held, so the old text may still be delivered" : heldDetail;
  return { label: "editing", detail, tone: "attention" };
}

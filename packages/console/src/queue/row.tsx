import type { StatusLabel, Tone } from "@midturn/sdk-client/labels";
import type { DraftFile } from "@midturn/sdk-client/react";
import { type ReactNode, useId } from "react";
import { FileChips } from "../ui/files.js";
import { truncateText } from "../ui/format.js";
import { Icon, type IconName } from "../ui/icon.js";
import { Status } from "../ui/status.js";

const iconsByTone: Record<Tone, IconName> = {
  waiting: "queue",
  active: "steer",
  attention: "hold",
  error: "alert",
  done: "check",
};

interface QueueRowProps {
  text: string;
  files: readonly Omit<DraftFile, "id">[];
  status: Omit<StatusLabel, "text">;
  /** The action buttons. */
  children: ReactNode;
}

/** The layout of a queue row: the message's content, status and actions. */
export function QueueRow({ text, files, status, children }: QueueRowProps): ReactNode {
  const id = useId();
  return (
    <li className={`waiting tone-${status.tone}`}>
      <Icon name={iconsByTone[status.tone]} />
      <div className="waiting-body">
        <div id={id}>
          <p className="waiting-text" dir="auto">
            {truncateText(text, 400)}
          </p>
          <FileChips files={files} />
        </div>
        <Status status={status} />
      </div>
      <fieldset className="actions" aria-labelledby={id}>
        {children}
      </fieldset>
    </li>
  );
}

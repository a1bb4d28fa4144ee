import type { StatusLabel } from "@midturn/sdk-client/labels";
import { type ReactNode, useState } from "react";
import { Button } from "./button.js";
import { Icon } from "./icon.js";

/** A status label as a badge. */
export function Badge({ status }: { status: Pick<StatusLabel, "label" | "tone"> }): ReactNode {
  return <span className={`badge tone-${status.tone}`}>{status.label}</span>;
}

/** A status label followed by its detail. */
export function Status({ status }: { status: Omit<StatusLabel, "text"> }): ReactNode {
  return (
    <span className={`status tone-${status.tone}`}>
      <b>{status.label}</b>
      {status.detail && `: ${status.detail}`}
    </span>
  );
}

/** A dismissible alert for `error`. Renders nothing if it is undefined. */
export function ErrorAlert({ error }: { error: Error | undefined }): ReactNode {
  const [dismissedError, setDismissedError] = useState<typeof error>();
  if (!error || error === dismissedError) return null;
  return (
    <p className="error-alert tone-error" role="alert">
      <Icon name="alert" />
      <span className="grow">{error.message}</span>
      <Button icon="close" label="Dismiss" onClick={() => setDismissedError(error)} />
    </p>
  );
}

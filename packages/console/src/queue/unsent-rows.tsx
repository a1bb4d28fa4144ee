import type { OutboxEntry } from "@midturn/sdk-client";
import { describeOutboxEntry } from "@midturn/sdk-client/labels";
import type { Composer, Unsent } from "@midturn/sdk-client/react";
import type { ReactNode } from "react";
import { Button } from "../ui/button.js";
import { getFileParts } from "../ui/files.js";
import { QueueRow } from "./row.js";

/** A queue row for a message in the outbox. */
export function OutboxRow({ entry, composer }: { entry: OutboxEntry; composer: Composer }): ReactNode {
  const text = entry.parts.filter((part) => typeof part === "string").join("\n\n");
  return (
    <QueueRow text={text} files={getFileParts(entry.content)} status={describeOutboxEntry(entry)}>
      {entry.status === "failed" && (
        <Button icon="retry" onClick={() => composer.retry(entry.id)}>
          Retry
        </Button>
      )}
      <Button icon="close" label="Remove" onClick={() => composer.discard(entry.id)} />
    </QueueRow>
  );
}

/** A queue row for a refused message. */
export function RefusedRow({ unsent, composer }: { unsent: Unsent; composer: Composer }): ReactNode {
  const { id, text, files, refusal = "" } = unsent;
  return (
    <QueueRow text={text} files={files} status={{ label: "not sent", detail: refusal, tone: "error" }}>
      <Button icon="retry" onClick={() => composer.retry(id)}>
        Retry
      </Button>
      <Button icon="edit" label="Move to the message box" onClick={() => composer.restore(id)} />
      <Button icon="close" label="Remove" onClick={() => composer.discard(id)} />
    </QueueRow>
  );
}

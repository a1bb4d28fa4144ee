import type { Approval, SessionHandle, ToolCall, ToolResult } from "@midturn/sdk-client";
import { describeToolOutcome } from "@midturn/sdk-client/labels";
import { type ReactNode, useState } from "react";
import { Button } from "../ui/button.js";
import { Disclosure, PreformattedText } from "../ui/disclosure.js";
import { StoredFile } from "../ui/files.js";
import { focusComposer } from "../ui/focus.js";
import { truncateText } from "../ui/format.js";
import { Icon } from "../ui/icon.js";
import { ErrorAlert, Status } from "../ui/status.js";
import { useAction } from "../ui/use-action.js";
import { ToolArguments } from "./arguments.js";

/** A tool call and its result. */
export function ToolCallCard({
  call,
  result,
  session,
}: {
  call: ToolCall;
  result: ToolResult | undefined;
  session: SessionHandle;
}): ReactNode {
  const summary = (
    <>
      <code className="clip">{call.name}</code>
      <span className="clip grow muted">
        {call.arguments === "{}" ? "" : truncateText(call.arguments, 120)}
      </span>
      <Status status={describeToolOutcome(result?.outcome)} />
    </>
  );
  return (
    <Disclosure className={`tool ${result ? "" : "running"}`} summary={summary}>
      <p className="small">Arguments</p>
      <ToolArguments json={call.arguments} />
      {result && <p className="small">Result</p>}
      {result && <PreformattedText text={result.output} />}
      {result?.structuredOutput && <PreformattedText text={result.structuredOutput} />}
      {result?.files.map((file) => (
        <StoredFile key={file.id} file={file} session={session} />
      ))}
    </Disclosure>
  );
}

/** Renders a tool call that awaits approval. A message from the composer does not answer the approval. */
export function ApprovalCard({
  approval,
  session,
}: {
  approval: Approval;
  session: SessionHandle;
}): ReactNode {
  const [note, setNote] = useState("");
  const [runAction, error] = useAction();
  const { id, call } = approval;

  function answerApproval(approved: boolean) {
    runAction(() => session.answerApproval(id, approved, { note }));
    // The focused button is about to be removed.
    focusComposer();
  }

  return (
    <fieldset className="approval tone-attention" aria-label={`Approval for ${call?.name}`}>
      <p className="row">
        <Icon name="tool" />
        <span>
          <code>{call?.name}</code> needs your approval
        </span>
      </p>
      <ToolArguments json={call?.arguments ?? ""} />
      <div className="row">
        <input
          className="grow"
          aria-label="Note for the agent"
          placeholder="Note (optional)"
          value={note}
          onChange={({ target }) => setNote(target.value)}
        />
        <Button variant="outline" onClick={() => answerApproval(false)}>
          Deny
        </Button>
        <Button className="tone-active" variant="solid" icon="check" onClick={() => answerApproval(true)}>
          Approve
        </Button>
      </div>
      <ErrorAlert error={error} />
    </fieldset>
  );
}

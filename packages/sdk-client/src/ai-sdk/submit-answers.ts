import { isToolUIPart, type UIMessage } from "ai";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";

/** Sends the approval responses and tool outputs in `message` that the turn waits for, and returns the requests' ids. */
export async function submitAnswers(
  session: SessionHandle,
  snapshot: SessionSnapshot,
  message: UIMessage,
): Promise<Set<string>> {
  const answeredIds = new Set<string>();
  for (const part of message.parts.filter(isToolUIPart)) {
    const approval = snapshot.approvals.find(({ id }) => id === part.approval?.id);
    if (approval && part.state === "approval-responded") {
      await session.answerApproval(approval.id, part.approval.approved, { note: part.approval.reason });
      answeredIds.add(approval.id);
    }
    const request = snapshot.inputRequests.find(({ id }) => id === part.toolMetadata?.inputId);
    if (request && (part.state === "output-available" || part.state === "output-error")) {
      if (part.state === "output-error") await session.declineInput(request.id, part.errorText);
      else await session.answerInput(request.id, part.output ?? null);
      answeredIds.add(request.id);
    }
  }
  return answeredIds;
}

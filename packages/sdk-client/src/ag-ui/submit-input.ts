import type { RunAgentInput } from "@ag-ui/client";
import { isFinal } from "@midturn/protocol";
import type { MessageHandle } from "../message.js";
import type { SessionHandle } from "../session-handle.js";
import type { SessionSnapshot } from "../session-view.js";
import { findDeliveredMessage } from "../transcript.js";
import { findInputRequest, resendMessage, selectOptions, waitForSnapshot } from "../updates/index.js";
import type { RunTarget } from "./events.js";
import { toContent } from "./messages.js";

/** Sends the new messages and answers in `input` to the host, and returns the run's `RunTarget`. */
export async function submitInput(
  session: SessionHandle,
  snapshot: SessionSnapshot,
  input: RunAgentInput,
): Promise<RunTarget> {
  const hasAnswers = await submitAnswers(session, snapshot, input);
  const options = selectOptions(snapshot, input.forwardedProps ?? {});
  const userMessages = input.messages.filter((message) => message.role === "user");
  // `metadata.midturn` marks a message that came from a snapshot, even if another client has since removed it.
  const isNew = ({ id, metadata }: (typeof userMessages)[number]) =>
    !metadata?.midturn &&
    !snapshot.queue.some((queued) => queued.id === id) &&
    !findDeliveredMessage(snapshot.transcript, id);

  let message: MessageHandle | undefined;
  for (const { id, content } of userMessages.filter(isNew)) {
    message = session.send(toContent(content), { id, options });
    // A failed send stays in the outbox, where the run reports it, and must not block later ones.
    await message.acknowledged().catch(() => {});
  }
  // A client regenerates by removing the answer, and running again. It retries a failed message in the same way.
  const lastMessage = input.messages.at(-1);
  if (!message && !hasAnswers && lastMessage?.role === "user" && !isPending(snapshot, lastMessage.id)) {
    message = await resendMessage(session, lastMessage.id, toContent(lastMessage.content), options);
    await message.acknowledged();
  }
  return message ? { messageId: message.id } : { turnId: snapshot.turn?.id };
}

/** Whether the running turn or a later one will answer the message `id`. */
function isPending({ turn, queue, transcript }: SessionSnapshot, id: string): boolean {
  const message = queue.find((queued) => queued.id === id) ?? findDeliveredMessage(transcript, id);
  return (
    turn !== undefined &&
    message !== undefined &&
    (message.turnId === turn.id || !(isFinal(message) || message.reason))
  );
}

/** Sends the interrupts' responses and the results of client-side tools. Returns whether the input has any. */
async function submitAnswers(
  session: SessionHandle,
  snapshot: SessionSnapshot,
  { resume = [], messages }: RunAgentInput,
): Promise<boolean> {
  const answeredIds = new Set<string>();
  for (const { interruptId: id, status, payload } of resume) {
    const isResolved = status === "resolved";
    if (snapshot.approvals.some((approval) => approval.id === id))
      await session.answerApproval(id, isResolved && payload?.approved === true, { note: payload?.note });
    else if (snapshot.inputRequests.some((request) => request.id === id))
      await (isResolved ? session.answerInput(id, payload ?? null) : session.declineInput(id));
    answeredIds.add(id);
  }
  for (const message of messages.filter((message) => message.role === "tool")) {
    const request = findInputRequest(snapshot, message.toolCallId);
    if (!request || request.prompt) continue;
    await (message.error === undefined
      ? session.answerInput(request.id, parseResult(message.content))
      : session.declineInput(request.id, message.error));
    answeredIds.add(request.id);
  }
  await waitForSnapshot(
    session,
    ({ approvals, inputRequests }) => ![...approvals, ...inputRequests].some(({ id }) => answeredIds.has(id)),
  );
  return answeredIds.size > 0;
}

/** AG-UI has no type for a tool's result: clients serialize anything but a string as JSON. */
function parseResult(content: unknown): unknown {
  try {
    return JSON.parse(content as string);
  } catch {
    return content;
  }
}

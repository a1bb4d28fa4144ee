import {
  type Approval,
  type InputRequest,
  MessageState,
  type SessionHandle,
  type SessionSnapshot,
} from "@midturn/sdk-client";
import { describeInputRequest } from "@midturn/sdk-client/labels";
import { ExitError, printDiagnostic, reportFailure } from "./exit.js";
import { isLive, waitForSnapshot } from "./watch.js";

/** How a script handles an approval or an input request: leave it open and exit, wait for a user, or deny it. */
export type ApprovalPolicy = "exit" | "wait" | "deny";

/** Tracks the approvals and input requests that block a script's messages. */
export interface RequestWatcher {
  /** Whether a request should make the script exit. */
  isBlocked(snapshot: SessionSnapshot): boolean;
  /** Rejects with an `ExitError` when `isBlocked` becomes true. */
  rejectWhenBlocked(): Promise<never>;
}

type OpenRequest = Approval | InputRequest;

const DENIAL_NOTE = "Denied automatically: no user is available to approve this tool call.";
const DECLINE_NOTE = "Declined automatically: no user is available to answer.";
const { QUEUED, STEERING, PROCESSING } = MessageState;

const listOpenRequests = ({ approvals, inputRequests }: SessionSnapshot): OpenRequest[] => [
  ...approvals,
  ...inputRequests,
];
const isInputRequest = (request: OpenRequest) => request.$typeName === "midturn.v1.InputRequest";

/**
 * Applies `policy` to the requests that block the messages in `messageIds`. It denies a request only in a turn
 * that contains one of those messages. `command` is the shell command to suggest for answering one.
 */
export function watchOpenRequests(
  session: SessionHandle,
  messageIds: ReadonlySet<string>,
  policy: ApprovalPolicy,
  command: string,
): RequestWatcher {
  const handledKeys = new Set<string>();
  const formatHint = (request: OpenRequest) =>
    isInputRequest(request)
      ? `The agent needs input: "${describeInputRequest(request)}" Answer it with: ${command}`
      : `${request.call?.name} needs approval. Answer it with: ${command}`;

  function getAction(snapshot: SessionSnapshot): ApprovalPolicy | undefined {
    const { queue, transcript, turn } = snapshot;
    if (listOpenRequests(snapshot).length === 0 || !isLive(snapshot)) return undefined;
    const waitingMessages = queue.filter(
      ({ id, state }) => messageIds.has(id) && [QUEUED, STEERING, PROCESSING].includes(state),
    );
    const isOwnTurn =
      turn?.messageIds.some((id) => messageIds.has(id)) ||
      waitingMessages.some(({ state }) => state === PROCESSING) ||
      transcript.some(
        ({ turnId, entry }) =>
          turnId === turn?.id && entry.case === "message" && messageIds.has(entry.value.id),
      );
    if (isOwnTurn) return policy;
    if (waitingMessages.length === 0) return undefined;
    return policy === "deny" ? "exit" : policy;
  }

  async function denyRequest(request: OpenRequest) {
    if (isInputRequest(request)) {
      printDiagnostic(`Declining the input request: ${describeInputRequest(request)}`);
      await session.declineInput(request.id, DECLINE_NOTE);
    } else {
      printDiagnostic(`Denying ${request.call?.name}.`);
      await session.answerApproval(request.id, false, { note: DENIAL_NOTE });
    }
  }

  function applyPolicy(snapshot: SessionSnapshot) {
    const action = getAction(snapshot);
    if (action !== "wait" && action !== "deny") return;
    for (const request of listOpenRequests(snapshot)) {
      const key = `${request.$typeName} ${request.id}`;
      if (handledKeys.has(key)) continue;
      handledKeys.add(key);
      if (action === "wait") printDiagnostic(formatHint(request));
      else {
        denyRequest(request).catch((error) => {
          reportFailure(error);
          process.exit();
        });
      }
    }
  }

  const isBlocked = (snapshot: SessionSnapshot) => getAction(snapshot) === "exit";
  session.view.subscribe(applyPolicy);
  return {
    isBlocked,
    async rejectWhenBlocked() {
      const request = listOpenRequests(await waitForSnapshot(session, isBlocked))[0] as OpenRequest;
      // Let the answer's reader consume the text that arrived with the request first.
      await new Promise(setImmediate);
      throw new ExitError(isInputRequest(request) ? "input" : "approval", formatHint(request));
    },
  };
}

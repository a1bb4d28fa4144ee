import type {
  AgentContext,
  ElicitationSchema,
  PermissionOption,
  RequestPermissionRequest,
  SessionUpdate,
} from "@agentclientprotocol/sdk";
import type { SessionHandle, SessionSnapshot } from "@midturn/sdk-client";
import { describeInputRequest } from "@midturn/sdk-client/labels";
import { createUpdateTracker, type Update } from "@midturn/sdk-client/updates";
import pLimit from "p-limit";
import { createStatusChunk, describeCall, toSessionUpdates } from "./session-updates.js";

/** The ACP client, usually an editor. */
export interface Editor {
  readonly connection: AgentContext;
  readonly supportsForms: boolean;
}

const permissionOptions: PermissionOption[] = [
  { optionId: "allow", name: "Allow", kind: "allow_once" },
  { optionId: "reject", name: "Reject", kind: "reject_once" },
];

/** Forwards a session's output, approvals and input requests to the editor, and the editor's answers to the host. */
export class Relay {
  /** The messages that the editor sent, and therefore already displays. */
  readonly ownMessageIds: Set<string> = new Set();
  /** Unsubscribes from the session. */
  readonly close: () => void;
  readonly #runInOrder = pLimit(1);
  readonly #openRequests = new Map<string, AbortController>();

  /** Forwards the session's current snapshot, and subscribes to later ones. */
  constructor(
    private readonly session: SessionHandle,
    private readonly editor: Editor,
  ) {
    const getUpdates = createUpdateTracker();
    const forwardSnapshot = (snapshot: SessionSnapshot) => {
      for (const update of getUpdates(snapshot))
        void this.#runInOrder(() => this.#forwardUpdate(update).catch((error) => this.#reportError(error)));
    };
    this.close = session.view.subscribe(forwardSnapshot);
    forwardSnapshot(session.view.getSnapshot());
  }

  /** Resolves when every update so far has been written. */
  flush(): Promise<void> {
    return this.#runInOrder(() => {});
  }

  async #forwardUpdate(update: Update): Promise<void> {
    if (update.type === "message" && this.ownMessageIds.has(update.message.id)) return;
    if (update.type === "requestResolved") this.#openRequests.get(update.id)?.abort();
    if (update.type === "approvalRequested")
      this.#startRequest(update.approval.id, (signal) => this.#requestPermission(update, signal));
    if (update.type === "inputRequested")
      this.#startRequest(update.request.id, (signal) => this.#requestInput(update, signal));
    for (const sessionUpdate of await toSessionUpdates(this.session, update))
      await this.#sendUpdate(sessionUpdate);
  }

  /** Runs a request to the editor, which is cancelled if another client answers first. */
  #startRequest(id: string, sendRequest: (signal: AbortSignal) => Promise<void>): void {
    const controller = new AbortController();
    this.#openRequests.set(id, controller);
    void sendRequest(controller.signal)
      .catch((error) => (controller.signal.aborted ? undefined : this.#reportError(error)))
      .finally(() => this.#openRequests.delete(id));
  }

  async #requestPermission(
    update: Update & { type: "approvalRequested" },
    signal: AbortSignal,
  ): Promise<void> {
    const request: RequestPermissionRequest = {
      sessionId: this.session.id,
      toolCall: describeCall(update),
      options: permissionOptions,
    };
    const { outcome } = await this.editor.connection.request("session/request_permission", request, {
      cancellationSignal: signal,
    });
    // A cancelled request is a denial, or the turn would block every later prompt.
    const isApproved = outcome.outcome === "selected" && outcome.optionId === "allow";
    if (!signal.aborted) await this.session.answerApproval(update.approval.id, isApproved);
  }

  async #requestInput(
    { request, toolCallId }: Update & { type: "inputRequested" },
    signal: AbortSignal,
  ): Promise<void> {
    const requestedSchema: ElicitationSchema = JSON.parse(request.schema);
    if (!this.editor.supportsForms || !request.prompt || !requestedSchema.properties)
      return this.#sendUpdate(
        createStatusChunk(`${describeInputRequest(request)}\n\nAnswer in another client, or cancel.`),
      );
    const response = await this.editor.connection.request(
      "elicitation/create",
      { mode: "form", sessionId: this.session.id, toolCallId, message: request.prompt, requestedSchema },
      { cancellationSignal: signal },
    );
    if (response.action === "accept") await this.session.answerInput(request.id, response.content ?? {});
    else await this.session.declineInput(request.id);
  }

  #sendUpdate(update: SessionUpdate): Promise<void> {
    return this.editor.connection.notify("session/update", { sessionId: this.session.id, update });
  }

  async #reportError(error: Error): Promise<void> {
    // `#sendUpdate` rejects only if the editor has disconnected.
    await this.#sendUpdate(createStatusChunk(error.message)).catch(() => {});
  }
}

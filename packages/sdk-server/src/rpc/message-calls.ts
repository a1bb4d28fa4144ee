import {
  Mode,
  type SendMessageRequest,
  type SessionService,
  type UpdateMessageRequest,
  type UserMessage,
} from "@midturn/protocol";
import { getMessage } from "../records.js";
import { createNotFoundError } from "../refusal.js";
import { type Command, getRequestKey } from "../rules/commands.js";
import { fillDefaultOptions } from "../rules/options.js";
import type { Access, Grant } from "./access.js";
import type { Backend } from "./backend.js";
import type { ServiceHandlers } from "./call.js";
import { computeChangeFingerprint, computeSendFingerprint } from "./fingerprints.js";
import { admitContent, type StoredContent } from "./input.js";

type MessageHandlers = Pick<
  ServiceHandlers<typeof SessionService>,
  "sendMessage" | "steer" | "getMessage" | "updateMessage" | "withdrawMessage" | "getFile"
>;

type MessageResponse = Promise<{ message: UserMessage }>;

/** Creates the `SessionService` handlers that act on one message. */
export function createMessageHandlers(backend: Backend): MessageHandlers {
  const { store, agents } = backend.sessions;

  async function handleSend(request: Omit<SendMessageRequest, "$typeName">, access: Access): MessageResponse {
    const { messageId, metadata, options, replacesMessageId } = request;
    const grant = await access.open(request.sessionId, "send");
    const { caller, state } = grant;
    const findStoredRequest = () => store.getMessage(state.logId, messageId);
    const { agentId } = state.session;
    if (!agents.has(agentId) && !(await findStoredRequest())) throw createNotFoundError("agent", agentId);
    if (!request.mode) await agents.refreshSettings();

    const { capabilities } = agents.getOrPlaceholder(agentId);
    const input = {
      messageId,
      content: request.content,
      metadata,
      options: fillDefaultOptions(options, capabilities),
    };
    const { originalContent, content, files } = await admitContent(backend, grant, input, findStoredRequest);
    const fingerprint = computeSendFingerprint({ ...request, content: originalContent });
    return submitCommand(
      grant,
      {
        type: "send",
        caller,
        messageId,
        fingerprint,
        content,
        metadata,
        options,
        replacesMessageId,
        routing: request,
      },
      files,
    );
  }

  async function handleUpdate(request: UpdateMessageRequest, access: Access): MessageResponse {
    const { messageId, requestId, revision, change } = request;
    const grant = await access.open(request.sessionId, "send");
    const command = { type: "updateMessage", caller: grant.caller, messageId, requestId, revision } as const;
    if (change.case !== "edit")
      return submitCommand(grant, { ...command, change, fingerprint: computeChangeFingerprint(request) });

    const findStoredRequest = () =>
      store.getRequest(grant.state.logId, getRequestKey(grant.caller, requestId));
    const record = await store.getMessage(grant.state.logId, messageId);
    const { metadata = {}, options = {} } = record?.message ?? {};
    const input = { messageId, content: change.value.content, metadata, options };
    const { originalContent, content, files } = await admitContent(backend, grant, input, findStoredRequest);
    const fingerprint = computeChangeFingerprint(request, originalContent);
    return submitCommand(
      grant,
      { ...command, change: { ...change, value: { ...change.value, content } }, fingerprint },
      files,
    );
  }

  return {
    sendMessage: handleSend,
    steer: (request, access) => handleSend({ ...request, mode: Mode.STEER, replacesMessageId: "" }, access),
    updateMessage: handleUpdate,

    async withdrawMessage({ sessionId, messageId }, access) {
      const grant = await access.open(sessionId, "send");
      return submitCommand(grant, { type: "withdraw", caller: grant.caller, messageId });
    },

    async getMessage({ sessionId, messageId }, access) {
      const { state } = await access.open(sessionId, "read");
      const record = await store.getMessage(state.logId, messageId);
      if (!record) throw createNotFoundError("message", messageId);
      return { message: getMessage(record) };
    },

    async getFile({ sessionId, fileId }, access) {
      const { state } = await access.open(sessionId, "read");
      access.reserveBytes((await store.getFileSize(state.logId, fileId)) ?? 0);
      const data = await store.getFile(state.logId, fileId);
      if (!data) throw createNotFoundError("file", fileId);
      return { data };
    },
  };
}

function submitCommand(
  grant: Grant,
  command: Command & { messageId: string },
  files?: StoredContent["files"],
): MessageResponse {
  return grant.submit(async (batch) => {
    const { messages } = await batch.apply(command, grant.trace);
    if (files && messages.has(command.messageId)) batch.addFiles(files);
    return { message: await batch.getMessage(command.messageId) };
  });
}

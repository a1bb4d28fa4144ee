import { Feature, hasFeature, type Routing } from "@midturn/sdk-client";
import { describeSend, type SendChoice, type SendLabel } from "@midturn/sdk-client/labels";
import { UserError } from "../../user-error.js";
import { setSessionTitle } from "../connect.js";
import { routingByMode, type SendingOptions } from "../sending.js";
import { type ChatState, runInBackground, showNotification, toParts } from "./state.js";

/** A send mode. Undefined selects the agent's setting. */
export type SendMode = SendingOptions["mode"];

const sendChoices: Record<NonNullable<SendMode>, SendChoice> = {
  queue: "queue",
  steer: "steer",
  "steer-now": "steer_now",
  interrupt: "interrupt",
  "if-idle": "queue",
  collect: "collect",
  context: "context",
};

/** Predicts the effect of sending in `mode` now. */
export function previewSend(chat: ChatState, mode: SendMode): SendLabel {
  const snapshot = chat.session.view.getSnapshot();
  const context = {
    ...snapshot,
    behavior: chat.behavior,
    options: chat.options,
    mediaTypes: chat.files.map((file) => file.mediaType),
  };
  const preview = describeSend(context, mode && sendChoices[mode]);
  if (mode !== "if-idle" || !snapshot.turn) return preview;
  return {
    effect: "refused",
    label: "wait",
    detail: "a turn is running",
    text: "wait: a turn is running",
    tone: "error",
  };
}

/** Sends `text` with the attached files. The outbox keeps the message until the host acknowledges it. */
export function sendMessage(chat: ChatState, text: string, mode: SendMode): void {
  const parts = toParts({ text, files: chat.files });
  if (parts.length === 0) throw new UserError("There is nothing to send.");
  const preview = previewSend(chat, mode);
  if (preview.effect === "refused") throw new UserError(`Not sent: ${preview.detail}.`);
  const routing: Routing | undefined = mode && routingByMode[mode];
  const turnId = mode === "interrupt" ? getTargetTurnId(chat) : undefined;
  const message = chat.session.send(parts, { ...routing, turnId, options: chat.options });
  chat.files = [];
  // The queue panel displays a failed send from the outbox.
  runInBackground(
    chat,
    message.acknowledged().then(
      () => setTitleOnce(chat, text),
      () => {},
    ),
  );
}

/**
 * Returns the displayed turn's id, so that a delayed call cannot stop a later turn. Returns undefined for a
 * stopping turn, because a message that targets it would be held.
 */
export function getTargetTurnId({ session }: ChatState): string | undefined {
  const { turn } = session.view.getSnapshot();
  return turn?.stopping ? undefined : turn?.id;
}

async function setTitleOnce(chat: ChatState, text: string): Promise<void> {
  if (!chat.needsTitle || !text.trim()) return;
  chat.needsTitle = false;
  await setSessionTitle(chat.session, text);
}

/** Stops the running turn, which holds the queue. */
export async function stopTurn(chat: ChatState, graceful = false): Promise<void> {
  const { turn, outbox } = chat.session.view.getSnapshot();
  const mayBeRunning = turn !== undefined || outbox.some(({ status }) => status !== "failed");
  if (!mayBeRunning || !(await chat.session.stop({ graceful })))
    showNotification(chat, "Nothing is running.", "waiting");
}

/** Answers the approval that was displayed when the user started typing. */
export async function answerApproval(chat: ChatState, approved: boolean, note: string): Promise<void> {
  if (!chat.approvalId) throw new UserError("Nothing is waiting for approval.");
  const resolution = await chat.session.answerApproval(chat.approvalId, approved, { note });
  if (resolution.cancelled)
    showNotification(chat, "Too late: the turn ended first, and the tool did not run.");
  else if (resolution.approved !== approved)
    showNotification(chat, `Too late: it was already ${resolution.approved ? "approved" : "denied"}.`);
}

/** Sets the message option that `argumentText` names, as in `model large`. Without it, lists the options. */
export function setMessageOption(chat: ChatState, argumentText: string): void {
  const declaredOptions = chat.session.view.getSnapshot().capabilities?.options ?? [];
  if (declaredOptions.length === 0) throw new UserError("This agent has no options.");
  const [, name, value = ""] = /^([^\s=]+)[\s=]*(.*)$/s.exec(argumentText) ?? [];
  const summary = declaredOptions.map((option) => `${option.name}: ${option.choices.join(", ")}`).join("; ");
  if (name !== undefined) {
    if (!declaredOptions.some((option) => option.name === name && option.choices.includes(value)))
      throw new UserError(`Expected an option and one of its choices. ${summary}`);
    chat.options = { ...chat.options, [name]: value };
  }
  showNotification(chat, name === undefined ? summary : `Later messages use ${name} ${value}.`, "done");
}

/** Polls the agent's `midStreamBehavior`, which no stream reports. On failure, keeps the previous value. */
export async function refreshBehavior(chat: ChatState): Promise<void> {
  const { session, capabilities } = chat.session.view.getSnapshot();
  if (!capabilities || !hasFeature(capabilities, Feature.AGENT_SETTINGS)) return;
  const previousBehavior = chat.behavior;
  const agents = await chat.client.listAgents({ signal: AbortSignal.timeout(5_000) }).catch(() => []);
  const behavior = agents.find(({ id }) => id === session?.agentId)?.midStreamBehavior ?? previousBehavior;
  // A local /setting during the request is newer than its response.
  if (chat.behavior === previousBehavior && behavior !== previousBehavior) {
    chat.behavior = behavior;
    chat.requestRender();
  }
}

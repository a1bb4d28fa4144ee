import { constants } from "node:os";
import { setTimeout } from "node:timers/promises";
import { escapeForTerminal, escapeForTerminalLine } from "@midturn/conformance/text";
import { MessageState, QueuePolicy, TurnEndReason } from "@midturn/sdk-client";
import { describeWarning } from "@midturn/sdk-client/labels";
import { connectToHost, formatChatCommand, openSession } from "../connect.js";
import { formatContent, formatFileLabel } from "../labels.js";
import type { SendingOptions } from "../sending.js";
import { isLive, waitForSnapshot } from "../watch.js";
import { refreshBehavior } from "./actions.js";
import { createEditor } from "./editor.js";
import { renderFrame } from "./frame.js";
import { handleInput } from "./input.js";
import type { Input } from "./keys.js";
import { openScreen } from "./screen.js";
import { createScroller } from "./scroller.js";
import { type ChatState, type Draft, runInBackground, showNotification } from "./state.js";

const SETTING_POLL_MS = 3_000;
const EXIT_TIMEOUT_MS = 3_000;

/** Runs `midturn chat` in a terminal. Resolves when the user exits. */
export async function runChat(id: string | undefined, options: SendingOptions): Promise<void> {
  const client = await connectToHost(options);
  const { session, isNew } = await openSession(client, id, options);
  await waitForSnapshot(session, isLive);
  const scroller = createScroller();
  const state: ChatState = {
    client,
    session,
    editor: createEditor(),
    mode: options.mode,
    options: { ...options.option },
    files: [],
    needsTitle: isNew,
    queueHoldCount: 0,
    takenAfterStep: new Map(),
    messageNumbers: new Map(),
    pendingEdits: new Set(),
    pendingCalls: new Set(),
    requestRender: () => screen.update(),
    quit() {},
  };
  const exitRequested = new Promise<void>((resolve) => {
    state.quit = resolve;
  });

  function renderScreen(columns: number, rows: number) {
    const { approvals, inputRequests } = session.view.getSnapshot();
    const isTypingCommand = state.editor.getText().startsWith("/");
    state.approvalId = (isTypingCommand && state.approvalId) || approvals[0]?.id;
    state.inputId = (isTypingCommand && state.inputId) || inputRequests[0]?.id;
    return renderFrame(state, scroller, columns, rows);
  }

  function onInput(input: Input) {
    const key = "key" in input ? input.key : "";
    state.notification = undefined;
    if (key === "pageUp" && scroller.scrollByPages(-1)) runInBackground(state, session.view.loadOlder());
    if (key === "pageDown") scroller.scrollByPages(1);
    if (key === "enter") scroller.scrollToEnd();
    if (key === "ctrl+l") screen.repaint();
    if (key === "ctrl+z") screen.suspend();
    handleInput(state, input);
    screen.update();
  }

  // This also runs after an uncaught exception, before the stack trace is printed.
  process.on("exit", () => {
    screen.close();
    process.stdout.write(formatExitSummary(state, options));
  });
  for (const signal of ["SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT"] as const)
    process.on(signal, () => process.exit(128 + constants.signals[signal]));
  const screen = openScreen(renderScreen, onInput);
  process.stdin.on("end", state.quit);
  subscribeToSession(state);

  await exitRequested;
  if (isLive(session.view.getSnapshot()))
    await Promise.race([Promise.all(state.pendingCalls), setTimeout(EXIT_TIMEOUT_MS)]);
}

function subscribeToSession(chat: ChatState): void {
  const { view, message } = chat.session;
  let wasLive = true;
  let { loadCount } = view.getSnapshot();
  view.subscribe((snapshot) => {
    // The view emits no events for a rewind, which holds the queue and makes the view reload.
    if (snapshot.loadCount !== loadCount) chat.queueHoldCount++;
    loadCount = snapshot.loadCount;
    const hasReconnected = isLive(snapshot) && !wasLive;
    wasLive = isLive(snapshot);
    // Retry sends with an unknown outcome. They keep their message ids, so none can be stored twice.
    const unknownOutcomeEntry =
      hasReconnected && snapshot.outbox.find(({ error }) => error?.kind === "unknown");
    if (unknownOutcomeEntry) message(unknownOutcomeEntry.id).retry();
    chat.requestRender();
  });
  let stepNumber = view.getSnapshot().turn?.stepCount ?? 0;
  view.onEvent((sessionEvent) => {
    const { event } = sessionEvent;
    const warning = describeWarning(sessionEvent);
    if (warning) showNotification(chat, warning);
    if (event.case === "stepStarted") stepNumber = event.value.number;
    if (event.case === "queueStatus" && event.value.message?.state === MessageState.PROCESSING)
      chat.takenAfterStep.set(event.value.message.id, stepNumber);
    if (event.case === "turnEnded") {
      stepNumber = 0;
      chat.takenAfterStep.clear();
    }
    if (event.case === "turnStarted") void refreshBehavior(chat);
    const holdsQueue = event.case === "turnStopping" && event.value.queue !== QueuePolicy.CONTINUE;
    if (holdsQueue || (event.case === "turnEnded" && event.value.reason === TurnEndReason.FAILED))
      chat.queueHoldCount++;
  });
  void refreshBehavior(chat);
  setInterval(() => view.getSnapshot().turn && refreshBehavior(chat), SETTING_POLL_MS);
}

/** Formats the text to print on exit: all input that the host does not have, and the command to resume. */
function formatExitSummary(
  { session, editor, files, edit, pendingEdits }: ChatState,
  options: SendingOptions,
): string {
  const { outbox, turn } = session.view.getSnapshot();
  const formatDraft = ({ text, files }: Draft) => [text, ...files.map(formatFileLabel)].join("\n");
  const sections = [
    ...outbox
      .filter(({ status }) => status !== "sent")
      .map(({ content, error }) => [
        error?.kind === "refused" ? "Not sent" : "May not have been sent",
        formatContent(content),
      ]),
    ...[...pendingEdits].map((draft) => ["This edit may not have been saved", formatDraft(draft)]),
    [
      edit && edit.message.state !== MessageState.DELIVERED
        ? "This edit was not saved, and the message stays held"
        : "Not sent",
      formatDraft({ text: editor.getText(), files }),
    ],
    ["Not sent", edit ? formatDraft(edit.previousDraft) : ""],
  ];
  const unsentSections = sections.flatMap(([title, text]) =>
    text?.trim() ? `${title}:\n${escapeForTerminal(text)}\n\n` : [],
  );
  const resumeCommand = escapeForTerminalLine(formatChatCommand(session.id, options));
  return `${unsentSections.join("")}${turn ? "The agent is still running. " : ""}To resume: ${resumeCommand}\n`;
}

import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import type { SessionHandle, SessionSnapshot } from "@midturn/sdk-client";
import { decodeTextStream } from "../decode-text.js";
import { connectToHost, formatChatCommand, openSession, setSessionTitle } from "./connect.js";
import { printDiagnostic, reportFailure } from "./exit.js";
import { watchOpenRequests } from "./open-requests.js";
import { printTranscript } from "./plain-transcript.js";
import { routingByMode, type SendingOptions, toExitError } from "./sending.js";
import { runWhileConnected, waitForSnapshot } from "./watch.js";

/** Runs `midturn chat` without a terminal. Each line is a message, never a slash command. */
export async function runChat(id: string | undefined, options: SendingOptions): Promise<void> {
  const { session, isNew } = await openSession(await connectToHost(options), id, options);
  if (id === undefined) printDiagnostic(`New session ${session.id}`);
  const unsentLines = new Map<number, string>();
  try {
    await runWhileConnected(session, options.retryFor, async () => {
      const transcript = printTranscript(session, { includeHistory: false });
      await sendLines(session, isNew, unsentLines, options).finally(transcript.end);
    });
  } finally {
    for (const [lineNumber, line] of unsentLines)
      printDiagnostic(`Line ${lineNumber} may not have been sent: ${line}`);
  }
}

/** Sends each line of stdin, and waits for the answers. `unsentLines` holds a line until the host has responded to it. */
async function sendLines(
  session: SessionHandle,
  needsTitle: boolean,
  unsentLines: Map<number, string>,
  options: SendingOptions,
): Promise<void> {
  // A context message starts no turn, so it may never be answered.
  const expectsAnswers = options.mode !== "context";
  const messageIds = new Set<string>();
  const answers: Promise<unknown>[] = [];
  const openRequests = watchOpenRequests(
    session,
    messageIds,
    options.approvals,
    formatChatCommand(session.id, options),
  );
  // Apply backpressure while the queue is full, unless the agent is idle or blocked and so cannot drain it.
  const canSend = (snapshot: SessionSnapshot) => {
    const { queue, outbox, turn, capabilities } = snapshot;
    const hasCapacity = queue.length + outbox.length < (capabilities?.limits?.maxQueueDepth || Infinity);
    return hasCapacity || (!turn && outbox.length === 0) || openRequests.isBlocked(snapshot);
  };

  const input = createInterface({ input: Readable.from(readCompleteLines()), crlfDelay: Infinity });
  let readLineCount = 0;
  input.on("line", (line) => {
    readLineCount++;
    if (line.trim()) unsentLines.set(readLineCount, line);
  });
  let lineNumber = 0;
  for await (const line of input) {
    lineNumber++;
    if (!line.trim()) continue;
    if (needsTitle && expectsAnswers && messageIds.size === 0) await setSessionTitle(session, line);
    await waitForSnapshot(session, canSend);
    const message = session.send(line, {
      ...(options.mode && routingByMode[options.mode]),
      options: options.option,
    });
    const prefix = `Line ${lineNumber}: `;
    if (expectsAnswers) messageIds.add(message.id);
    try {
      await message.acknowledged();
      if (expectsAnswers)
        answers.push(message.answer().catch((error) => reportFailure(toExitError(error), prefix)));
    } catch (error) {
      if ((error as { kind?: string }).kind !== "refused") throw error;
      message.dismiss();
      reportFailure(error, prefix);
      printDiagnostic(`Line ${lineNumber} was not sent: ${line}`);
    }
    unsentLines.delete(lineNumber);
  }
  await Promise.race([Promise.all(answers), openRequests.rejectWhenBlocked()]);
}

/**
 * Yields stdin in chunks of complete lines. A decoding error is reported and ends the input, so that the
 * lines already read are still answered and a truncated line is never sent.
 */
async function* readCompleteLines(): AsyncGenerator<string> {
  let partialLine = "";
  try {
    for await (const chunk of decodeTextStream(process.stdin, "standard input")) {
      const end = Math.max(chunk.lastIndexOf("\n"), chunk.lastIndexOf("\r")) + 1;
      if (end > 0) yield partialLine + chunk.slice(0, end);
      partialLine = (end > 0 ? "" : partialLine) + chunk.slice(end);
    }
    yield partialLine;
  } catch (error) {
    reportFailure(error);
  }
}

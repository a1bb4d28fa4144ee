import { once } from "node:events";
import { formatJsonLine } from "@midturn/conformance/text";
import { type Client, RefusalReason, type SessionEvent, type SessionHandle } from "@midturn/sdk-client";
import { type ConnectOptions, connectToHost } from "./connect.js";
import { ExitError } from "./exit.js";
import { toJsonWithDefaults } from "./json.js";
import { printTranscript } from "./plain-transcript.js";
import { runWhileConnected, waitForSnapshot } from "./watch.js";

/** The options of `midturn tail`. */
export interface TailOptions extends ConnectOptions {
  readonly new?: boolean;
  readonly follow: boolean;
  readonly json?: boolean;
}

/** Runs `midturn tail`. */
export async function runTail(id: string, options: TailOptions): Promise<void> {
  const client = await connectToHost(options);
  const session = client.session(id);
  await runWhileConnected(session, options.retryFor, async () => {
    if (options.json) await printEvents(client, session, options);
    else {
      while (!options.new && session.view.getSnapshot().hasOlder) await session.view.loadOlder();
      const transcript = printTranscript(session, { includeHistory: !options.new });
      if (!options.follow) transcript.end();
    }
    if (options.follow) await new Promise(() => {});
  });
}

/** Prints each event once. Events that the view does not emit, such as those of a rewind, are read from the log. */
async function printEvents(client: Client, session: SessionHandle, options: TailOptions): Promise<void> {
  const { id: sessionId, view } = session;
  let printedSequence = options.new ? view.getSnapshot().sequence : 0;
  const emittedEvents: SessionEvent[] = [];
  view.onEvent((event) => emittedEvents.push(event));

  async function writeEvents(events: SessionEvent[]) {
    printedSequence = events.at(-1)?.sequence ?? printedSequence;
    const lines = events.map((event) => formatJsonLine(toJsonWithDefaults(event)));
    if (!process.stdout.write(lines.join(""))) await once(process.stdout, "drain");
  }

  /** Prints the log up to `lastSequence`. Returns early if a rewind expires the stream. */
  async function printLog(lastSequence: number) {
    for await (const { events, error, caughtUp } of client.streamSessions([{ sessionId }])) {
      await writeEvents(
        events.filter(({ sequence }) => sequence > printedSequence && sequence <= lastSequence),
      );
      if (printedSequence === lastSequence || caughtUp || error?.reason === RefusalReason.CURSOR_EXPIRED)
        return;
      if (error) throw new ExitError("refused", error.message);
    }
    throw new ExitError("unknown", "The host closed the stream before the end of the event log.");
  }

  for (;;) {
    const { sequence } = view.getSnapshot();
    // The sequence decreases after a restore from backup.
    printedSequence = Math.min(printedSequence, sequence);
    const events = emittedEvents.splice(0).filter((event) => event.sequence > printedSequence);
    await (events.length === sequence - printedSequence ? writeEvents(events) : printLog(sequence));
    if (!options.follow && printedSequence === sequence) return;
    await waitForSnapshot(session, (snapshot) => snapshot.sequence !== printedSequence);
  }
}

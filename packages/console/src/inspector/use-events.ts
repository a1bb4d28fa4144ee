import { type Client, RefusalReason, type SessionEvent, type SessionHandle } from "@midturn/sdk-client";
import { usePageVisible } from "@midturn/sdk-client/react";
import { useEffect, useState } from "react";

/** The maximum number of events that the inspector keeps. */
export const MAX_EVENTS = 5_000;
const RENDER_INTERVAL_MS = 100;
const RETRY_DELAY_MS = 2_000;

/** A position in a session's log. */
interface LogPosition {
  readonly cursor: string;
  readonly sequence: number;
}

interface EventBuffer {
  events: SessionEvent[];
  lastSequence: number;
  /** The log position after the last catch-up. A valid cursor implies that all earlier events are unchanged. */
  checkpoint: LogPosition;
  /** The view's `loadCount` at the last catch-up. */
  loadCount: number;
  hasChanged: boolean;
}

const LOG_START: LogPosition = { cursor: "", sequence: 0 };

/**
 * Returns a session's latest events. A live view emits only new events, so earlier and skipped ones are read from
 * a separate stream, which is closed once it has caught up.
 */
export function useEvents(client: Client, session: SessionHandle): readonly SessionEvent[] {
  const [buffer] = useState<EventBuffer>({
    events: [],
    lastSequence: 0,
    checkpoint: LOG_START,
    loadCount: 0,
    hasChanged: false,
  });
  const [renderedEvents, setRenderedEvents] = useState<readonly SessionEvent[]>([]);
  const isVisible = usePageVisible();

  useEffect(() => {
    if (!isVisible) return;
    const controller = new AbortController();
    let isCatchingUp = false;

    function appendEvent(event: SessionEvent) {
      if (event.sequence !== buffer.lastSequence + 1) return;
      buffer.events.push(event);
      buffer.lastSequence++;
      buffer.hasChanged = true;
      if (buffer.events.length > 2 * MAX_EVENTS) buffer.events = buffer.events.slice(-MAX_EVENTS);
    }

    async function catchUp(loadCount: number) {
      // A restore from backup may have replaced the events after the checkpoint, so read them again.
      const { cursor, sequence } = buffer.checkpoint;
      buffer.events = buffer.events.filter((event) => event.sequence <= sequence);
      buffer.lastSequence = sequence;
      buffer.hasChanged = true;
      for await (const frame of client.streamSessions([{ sessionId: session.id, cursor }], {
        signal: controller.signal,
      })) {
        if (frame.error) {
          buffer.checkpoint = LOG_START;
          // A rewind expires the checkpoint. The next update reads the log from its start.
          if (cursor && frame.error.reason === RefusalReason.CURSOR_EXPIRED) return;
          throw new Error(frame.error.message);
        }
        frame.events.forEach(appendEvent);
        const lastEvent = frame.events.at(-1);
        if (lastEvent) buffer.checkpoint = { cursor: frame.cursor, sequence: lastEvent.sequence };
        if (!frame.caughtUp) continue;
        buffer.loadCount = loadCount;
        return;
      }
    }

    function updateEvents() {
      if (isCatchingUp) return;
      const { connection, sequence, loadCount } = session.view.getSnapshot();
      if (buffer.hasChanged) setRenderedEvents(buffer.events.slice(-MAX_EVENTS));
      buffer.hasChanged = false;
      if (connection !== "live" || (sequence <= buffer.lastSequence && loadCount === buffer.loadCount))
        return;
      isCatchingUp = true;
      void catchUp(loadCount)
        .catch(() => new Promise((resolve) => setTimeout(resolve, RETRY_DELAY_MS)))
        .finally(() => (isCatchingUp = false));
    }

    const unsubscribe = session.view.onEvent(appendEvent);
    const timer = setInterval(updateEvents, RENDER_INTERVAL_MS);
    updateEvents();
    return () => {
      controller.abort();
      unsubscribe();
      clearInterval(timer);
    };
  }, [client, session, buffer, isVisible]);

  return renderedEvents;
}

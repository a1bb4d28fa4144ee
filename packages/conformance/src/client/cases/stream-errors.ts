import type { ClientTestContext } from "../context/test-context.js";
import type { ScriptedSession } from "../host/session.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";

const expiryOptions = { covers: ["CLIENT-11"], needs: ["watch"] } as const;
const isolationOptions = { covers: ["CLIENT-12"], needs: ["watch"] } as const;

/** Starts a new turn, and expires every cursor before the end of the log. */
function expireCursors(session: ScriptedSession) {
  session.startNextTurn();
  session.oldestSequence = session.state.sequence;
}

async function expectLiveUpdates(context: ClientTestContext, session: ScriptedSession) {
  await context.expectView(session);
  await context.waitForOpenStream(session);
  session.appendText("Live. ");
  await context.expectView(session);
}

function defineIsolationCase(
  id: string,
  error: { code: string; reason: string },
  covers: readonly string[],
): ClientCase {
  return defineCase(`shared/${id}`, { ...isolationOptions, covers }, async (context) => {
    const { host, session } = context;
    const failingSession = host.addSession();
    const failingWatch = await context.watch(failingSession);
    const pendingWatch = await context.watch();
    await expectLiveUpdates(context, session);
    failingSession.error = error;
    context.trace.notify();
    await context.expectError(failingWatch, "refused", error.reason);
    await expectLiveUpdates(context, session);

    const [callCount, streamCount] = [host.calls.length, host.streams.length];
    host.injectStreamFault("disconnect");
    await expectLiveUpdates(context, session);
    await context.expectNoViolation(`The client stops requesting session ${failingSession.id}.`, () => {
      if (host.streams.slice(streamCount).some((stream) => stream.getCursor(failingSession) !== undefined))
        return "A later stream requested it.";
      return (
        host.calls.slice(callCount).some(({ request }) => request.sessionId === failingSession.id) &&
        "A later call requested it."
      );
    });
    assertCondition(
      !pendingWatch.reply,
      `${session.id} is not affected.`,
      `Its watch command ended with ${JSON.stringify(pendingWatch.reply)}`,
    );
  });
}

/** Per-session stream errors: `cursor_expired` requires a new snapshot, and any other reason ends the watch. */
export const streamErrorCases: ClientCase[] = [
  defineCase("expired/at-a-reconnect", expiryOptions, async (context) => {
    context.session.putMessage("m1");
    await context.watch();
    context.host.injectStreamFault("disconnect");
    context.session.startNextTurn("m1");
    expireCursors(context.session);
    await expectLiveUpdates(context, context.session);
  }),

  defineCase("expired/into-a-shorter-log", expiryOptions, async (context) => {
    const { session } = context;
    session.startNextTurn();
    session.putMessage("forgotten");
    await context.watch();
    context.host.injectStreamFault("disconnect");
    session.startNewLog();
    session.startNextTurn();
    await expectLiveUpdates(context, session);
  }),

  defineCase(
    "expired/in-a-shared-stream",
    { ...expiryOptions, covers: ["CLIENT-11", "CLIENT-12"] },
    async (context) => {
      const otherSession = context.host.addSession();
      otherSession.startNextTurn();
      await context.watch(otherSession);
      await context.watch();
      expireCursors(context.session);
      await expectLiveUpdates(context, otherSession);
      await expectLiveUpdates(context, context.session);
    },
  ),

  defineIsolationCase("one-session-deleted", { code: "not_found", reason: "session_deleted" }, ["CLIENT-12"]),
  defineIsolationCase("unknown-reason", { code: "resource_exhausted", reason: "budget_spent" }, [
    "CLIENT-12",
    "CLIENT-13",
  ]),
];

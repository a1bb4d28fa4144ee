import { create } from "@bufbuild/protobuf";
import { MessageState, Mode, ToolOutcome, TranscriptEntrySchema } from "@midturn/protocol";
import type { ClientFeature } from "../context/adapter-protocol.js";
import { createTextContent, type ScriptedSession } from "../host/session.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";
import { expectEachView } from "./view.js";

/** Defines a case for the events of `feature`. If `feature` is undefined, the case applies to every client. */
function defineFoldCase(
  id: string,
  feature: ClientFeature | undefined,
  appendEvents: (session: ScriptedSession) => void,
): ClientCase {
  return defineCase(
    `view/${id}`,
    { covers: ["CLIENT-8"], needs: ["watch"], ...(feature && { feature }) },
    async (context) => {
      await context.watch();
      await expectEachView(context, appendEvents);
    },
  );
}

/** Rewinds, input requests, and the events of optional features. */
export const featureCases: ClientCase[] = [
  defineCase(
    "rewind/by-another-client",
    { covers: ["CLIENT-11", "CLIENT-18"], needs: ["watch"] },
    async (context) => {
      const { session } = context;
      session.startNextTurn("replaced");
      session.startNextTurn();
      await context.watch();
      session.rewind("replaced");
      session.startNextTurn("replacement");
      await context.expectView();
      await context.waitForOpenStream();
      await expectEachView(context, () => session.endTurn());
    },
  ),

  defineCase(
    "rewind/lost-reply",
    { covers: ["CLIENT-18", "CLIENT-2"], needs: ["watch", "replace"] },
    async (context) => {
      context.session.startNextTurn("replaced");
      await context.watch();
      const pendingReplace = context.sendCommand("replace", { messageId: "replaced", text: "my new text" });
      const firstAttempt = await context.waitForCall("sendMessage");
      const { messageId, replacesMessageId } = firstAttempt.request;
      assertCondition(
        replacesMessageId === "replaced" && messageId !== "replaced",
        'The request has a new message_id, and replaces_message_id "replaced".',
        `The client sent ${firstAttempt.json}`,
      );
      firstAttempt.apply().disconnect();
      (await context.waitForRetry(firstAttempt, pendingReplace)).respond();
      await context.expectSuccess(pendingReplace, { messageId });
      await context.expectView();
    },
  ),

  defineCase(
    "input/send-is-not-an-answer",
    { covers: ["CLIENT-17"], needs: ["watch", "send", "answerInput"], feature: "input_requests" },
    async (context) => {
      const inputId = context.session.requestInput();
      await context.watch();
      context.send("west");
      const expected = "The client calls sendMessage for a send, and answerInput only for an answer.";
      const firstCall = await context.trace.waitUntil(
        expected,
        () => context.dequeueCall("answerInput") ?? context.dequeueCall("sendMessage"),
      );
      assertCondition(
        firstCall.name === "sendMessage",
        expected,
        `The client called ${firstCall.name} ${firstCall.json}`,
      );

      // The send is still pending, and must not delay the answer.
      const pendingAnswer = context.sendCommand("answerInput", { inputId, json: '"east"' });
      const call = await context.waitForCall(
        "answerInput",
        "The client calls answerInput while a send is still pending.",
      );
      assertCondition(
        call.request.inputId === inputId && call.request.json === '"east"',
        `The client answers ${inputId} with "east".`,
        `The client sent ${call.json}`,
      );
      call.respond();
      await context.expectSuccess(pendingAnswer);
    },
  ),

  defineFoldCase("input-requests", "input_requests", (session) => {
    const [answeredId, cancelledId] = [session.requestInput(), session.requestInput()];
    session.appendEvent({ case: "inputResolved", value: { inputId: cancelledId, cancelled: true } });
    session.appendEvent({
      case: "inputResolved",
      value: { inputId: answeredId, json: '"east"', actor: "user" },
    });
  }),

  defineFoldCase("output-parts", "output_parts", (session) => {
    session.appendEvent({
      case: "source",
      value: { id: "source-1", url: "https://example.com/", title: "Example" },
    });
    session.appendText("After a source. ");
    for (const json of ["1", "2"])
      session.appendEvent({ case: "data", value: { name: "count", id: "data-1", json } });
    session.appendText("After data. ");
    session.appendEvent({ case: "file", value: { id: "file-1", mediaType: "image/png", size: 3 } });
    session.appendText("After a file. ");
    session.appendEvent({ case: "toolCall", value: { id: "call-1", name: "index", arguments: "{}" } });
    session.appendEvent({ case: "toolProgress", value: { callId: "call-1", progress: 1, total: 2 } });
    session.appendEvent({
      case: "toolResult",
      value: { callId: "call-1", outcome: ToolOutcome.OK, output: "Done.", structuredOutput: "{}" },
    });
    session.endTurn();
  }),

  defineFoldCase("context-message", "context_messages", (session) => {
    session.putMessage("context", { mode: Mode.CONTEXT });
    session.endTurn();
    session.startTurn();
    session.takeMessage("context");
    session.startStep();
  }),

  defineFoldCase("turn-options", "message_options", (session) => {
    const options = { model: "large" };
    session.endTurn();
    session.putMessage("m1", { options });
    session.appendEvent(
      { case: "turnStarted", value: { sender: "user", messageIds: ["m1"], options } },
      "turn-with-options",
    );
    session.takeMessage("m1");
  }),

  defineFoldCase("agent-turn", undefined, (session) => {
    session.endTurn();
    session.appendEvent({ case: "turnStarted", value: {} }, "agent-turn");
    session.startStep();
    session.appendText("The build has finished.");
    session.endTurn();
  }),

  defineCase(
    "view/imported-history",
    { covers: ["CLIENT-8"], needs: ["watch"], feature: "history_import" },
    async (context) => {
      const session = context.host.addSession();
      const message = {
        id: "imported",
        content: createTextContent("An earlier question."),
        state: MessageState.DELIVERED,
      };
      const entry = create(TranscriptEntrySchema, {
        sequence: 1,
        turnId: "imported-turn",
        imported: true,
        entry: { case: "message", value: message },
      });
      session.appendEvent({ case: "entryImported", value: entry });
      await context.watch(session);
      session.startNextTurn();
      await context.expectView(session);
    },
  ),
];

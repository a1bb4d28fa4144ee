import { create } from "@bufbuild/protobuf";
import {
  FailureSchema,
  MessageState,
  OutputPartSchema,
  TranscriptEntrySchema,
  TurnEndReason,
} from "@midturn/protocol";
import { createTextContent } from "../host/session.js";
import { unknownEnumValue, unknownOneofMember } from "../host/unknown-fields.js";
import { type ClientCase, defineCase } from "./define-case.js";
import { appendEveryEventType } from "./event-fixtures.js";
import { expectEachView } from "./view.js";

const unknownDataOptions = { covers: ["CLIENT-13"], needs: ["watch"] } as const;

/** Forward compatibility: the client tolerates additions from a later protocol version. */
export const unknownCases: ClientCase[] = [
  defineCase("unknown/events", unknownDataOptions, async (context) => {
    const { session } = context;
    await context.watch();
    session.appendText("Before, ");
    session.appendEvent(unknownOneofMember);
    session.appendText("after. ");
    await context.expectView();
    session.appendEvent(unknownOneofMember);
    await context.expectView();
    await context.expectResume("disconnect", () => session.endTurn());
    await context.expectView();
  }),

  defineCase("unknown/fields", unknownDataOptions, async (context) => {
    context.host.sendsUnknownFields = true;
    await context.watch();
    appendEveryEventType(context.session);
    await context.expectView();
  }),

  defineCase("unknown/in-a-reply", { ...unknownDataOptions, needs: ["send"] }, async (context) => {
    context.host.sendsUnknownFields = true;
    const pendingSend = context.send("skip the closed ones", "steer");
    const call = await context.waitForCall("sendMessage");
    const { messageId, content } = call.request;
    context.session.putMessage(messageId, {
      content,
      group: unknownEnumValue,
      fallbackReason: "agent_is_thinking",
    });
    call.respond();
    await context.expectSuccess(pendingSend, { messageId });
  }),

  defineCase("unknown/parts-and-entries", unknownDataOptions, async (context) => {
    const { session } = context;
    session.appendEvent(unknownOneofMember);
    const entry = {
      ...create(TranscriptEntrySchema, { sequence: session.state.sequence, turnId: "turn-1" }),
      entry: unknownOneofMember,
    };
    const part = { ...create(OutputPartSchema), part: unknownOneofMember };
    session.transformSnapshot = ({ turn, transcript, ...snapshot }) => ({
      ...snapshot,
      transcript: [entry, ...transcript],
      turn: turn?.step ? { ...turn, step: { ...turn.step, parts: [part, ...turn.step.parts] } } : turn,
    });
    await context.watch();
    await expectEachView(context, () => {
      session.appendText("And more. ");
      session.putMessage("m1", {
        content: [
          { $typeName: "midturn.v1.ContentPart", part: unknownOneofMember },
          ...createTextContent("Look."),
        ],
      });
      session.startNextTurn("m1");
    });
  }),

  defineCase("unknown/enum-values", unknownDataOptions, async (context) => {
    Object.assign(context.host.capabilities, {
      receipt: unknownEnumValue,
      steering: unknownEnumValue,
      steerPlacement: unknownEnumValue,
    });
    await context.watch();
    await expectEachView(context, (session) => {
      session.putMessage("m1", {
        mode: unknownEnumValue,
        timing: unknownEnumValue,
        fallback: unknownEnumValue,
        group: unknownEnumValue,
      });
      session.appendEvent({ case: "toolCall", value: { id: "call-1", name: "search", arguments: "{}" } });
      session.appendEvent({ case: "toolResult", value: { callId: "call-1", outcome: unknownEnumValue } });
      session.appendEvent({
        case: "turnStopping",
        value: { reason: unknownEnumValue, queue: unknownEnumValue },
      });
      session.endStep(unknownEnumValue);
      session.endTurn(unknownEnumValue);
      session.startNextTurn("m1");
    });
  }),

  defineCase("unknown/reasons-codes-and-features", unknownDataOptions, async (context) => {
    context.host.capabilities.features.push("time_travel");
    await context.watch();
    await expectEachView(context, (session) => {
      const failure = create(FailureSchema, { code: "budget_spent", message: "The budget is spent." });
      session.putMessage("m1", {
        state: MessageState.HELD,
        reason: "awaiting_budget",
        fallbackReason: "agent_is_thinking",
        failure,
      });
      session.endTurn(TurnEndReason.FAILED, failure);
    });
  }),
];

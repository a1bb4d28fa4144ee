import { isDeepStrictEqual } from "node:util";
import type { AnswerInputRequest, InputAnswer, Turn } from "@midturn/protocol";
import { parseJson } from "../../provider/formats/json.js";
import { supportsFeature } from "../kit/profile.js";
import { createEventAssert, getCalls, type Trace } from "./trace.js";

/** Checks that progress and input requests belong to a running call, and that each request is resolved once. */
export function checkToolEvents(trace: Trace): void {
  const inputIds = new Set<string>();
  for (const { event: sessionEvent, before } of trace.log.entries) {
    const { event, actor } = sessionEvent;
    const openRequests = before.turn?.inputRequests ?? [];
    const assertRule = createEventAssert(sessionEvent);
    if (event.case === "toolProgress") {
      assertRule(
        "PART-4",
        isCallRunning(before.turn, event.value.callId),
        "tool_progress only between a call and its result",
      );
    } else if (event.case === "inputRequested") {
      const { id, call } = event.value;
      assertRule(
        "CAP-3",
        supportsFeature(trace.profile, "input_requests"),
        "no input request from an agent that doesn't declare input_requests",
      );
      assertRule("INPUT-1", id && !inputIds.has(id), "an id that is unique within the session");
      assertRule(
        "INPUT-1",
        isCallRunning(before.turn, call?.id),
        "an input request only between a call and its result",
      );
      inputIds.add(id);
    } else if (event.case === "inputResolved") {
      const answer = event.value;
      assertRule(
        "INPUT-1",
        openRequests.some(({ id }) => id === answer.inputId),
        "only an open input request to be resolved, and once",
      );
      if (answer.cancelled)
        assertRule("INPUT-4", !answer.actor && !answer.json, "a cancellation with no actor and no json");
      else
        assertRule(
          "INPUT-1 INPUT-3",
          actor && answer.actor === actor && hasMatchingCall(trace, answer),
          "an answer that matches an AnswerInput request, with its caller as the actor",
        );
    } else if (event.case === "toolResult") {
      assertRule(
        "INPUT-4",
        !openRequests.some(({ call }) => call?.id === event.value.callId),
        "the call's input request to be resolved before its result",
      );
    }
  }
}

function isCallRunning(turn: Turn | undefined, id: string | undefined): boolean {
  const { parts = [], results = [] } = turn?.step ?? {};
  return (
    parts.some(({ part }) => part.case === "toolCall" && part.value.id === id) &&
    !results.some(({ callId }) => callId === id)
  );
}

function hasMatchingCall(trace: Trace, { inputId, json, declined, note }: InputAnswer): boolean {
  return getCalls<AnswerInputRequest>(trace, "AnswerInput").some(
    ({ request }) =>
      request.inputId === inputId &&
      request.declined === declined &&
      request.note === note &&
      isDeepStrictEqual(parseJson(request.json), parseJson(json)),
  );
}

// Faults in input requests and output parts.
import {
  defineFault,
  getRefusalReason,
  getSnapshot,
  rewriteField,
  rewriteReports,
  rewriteResponse,
  rewriteSend,
} from "./builders.js";

const echoAnswer = rewriteResponse("AnswerInput", ({ answer }, { inputId, json }) => ({
  answer: { inputId, json, actor: answer.actor },
}));

/** Emits `part` after each text delta. The Chat Completions client reports neither sources nor files. */
const emitAfterText = (part) =>
  rewriteReports((report) => (report.type === "text" ? [report, part] : [report]));

export default [
  defineFault("INPUT-1", "input/first-answer-wins", "reports every answer as the first", echoAnswer),
  defineFault(
    "INPUT-2",
    "input/invalid-answer",
    "declines a request after an invalid answer",
    rewriteResponse("AnswerInput", async (response, body, send) => {
      if (getRefusalReason(response) === "invalid_request")
        await send({ ...body, json: undefined, declined: true });
      return response;
    }),
  ),
  defineFault(
    "INPUT-3",
    "input/text-never-answers-it",
    "answers an input request with a message's text",
    rewriteSend(async (body, send) => {
      const request = (await getSnapshot(body, send)).turn?.inputRequests?.[0];
      if (request)
        await send(
          { sessionId: body.sessionId, inputId: request.id, json: body.content[0].text },
          "AnswerInput",
        );
    }),
  ),
  defineFault("INPUT-4", "input/cancelled-by-stop", "accepts an answer after a stop", echoAnswer),
  defineFault("INPUT-5", "input/crash", "does not pass an answer to the tool after a restart", {
    needsRestart: true,
    turn: () => ({ resumeInput: () => undefined }),
  }),
  defineFault("PART-1", "part/source", "omits sources from its snapshots", {
    ...emitAfterText({
      type: "source",
      id: "s",
      url: "https://example.com/report?a=1&b=2",
      title: "A <report> é",
    }),
    ...rewriteField("parts", (parts) => parts.filter(({ source }) => !source)),
  }),
  defineFault("PART-2", "part/file", "returns no bytes for a generated file", {
    ...emitAfterText({ type: "file", file: { mediaType: "image/png", data: Uint8Array.of(1, 2, 3) } }),
    ...rewriteResponse("GetFile", (response) => ({ ...response, data: undefined })),
  }),
  defineFault("PART-3", "part/structured-output", "sends structured output to the model", {
    turn: (turn) => ({
      async *history(...args) {
        for await (const historyEntry of turn.history(...args)) {
          const copy = structuredClone(historyEntry);
          for (const result of copy.entry.value?.results ?? []) result.output += result.structuredOutput;
          yield copy;
        }
      },
    }),
  }),
  defineFault(
    "PART-4",
    "part/tool-progress",
    "reports progress for another call",
    rewriteField("toolProgress", (progress) => ({ ...progress, callId: "another-call" })),
  ),
];

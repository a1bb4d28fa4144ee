import { create, fromBinary, toBinary } from "@bufbuild/protobuf";
import { SendMessageRequestSchema, SessionService } from "@midturn/protocol";
import { expect, it } from "vitest";
import { createFilePart, createTextPart } from "../testing/test-host.js";
import { createRequestValidator } from "./requests.js";

const sendFields = { sessionId: "s", messageId: "m", content: [createTextPart("hi")] };
const updateFields = { sessionId: "s", messageId: "m", requestId: "r", revision: 1 };

it.each([
  ["sendMessage", { ...sendFields, messageId: "" }, "messageId is required."],
  ["sendMessage", { ...sendFields, sessionId: "a\0b" }, "sessionId must have no control characters."],
  [
    "sendMessage",
    { ...sendFields, messageId: "x".repeat(257) },
    "messageId must have at most 256 characters.",
  ],
  ["sendMessage", { ...sendFields, content: [] }, "content needs at least one part."],
  [
    "sendMessage",
    { ...sendFields, content: [createTextPart("hi"), {}] },
    "content[1] needs one of text, file.",
  ],
  ["sendMessage", { ...sendFields, content: [createTextPart(" \n")] }, "content[0].text must not be blank."],
  [
    "sendMessage",
    { ...sendFields, content: [createFilePart({ mediaType: "png" })] },
    "content[0].file.mediaType must be a media type",
  ],
  ["sendMessage", { ...sendFields, mode: 9 }, "mode has unknown value 9."],
  ["steer", sendFields, "turnId is required."],
  ["updateMessage", updateFields, "The request needs one of edit, move, changeMode, hold, release."],
  [
    "updateMessage",
    { ...updateFields, revision: 0, change: { case: "hold", value: {} } },
    "revision is required.",
  ],
  [
    "updateMessage",
    { ...updateFields, change: { case: "changeMode", value: {} } },
    "changeMode.mode is required.",
  ],
  ["updateQueue", { sessionId: "s", requestId: "r" }, "action is required."],
  ["stopTurn", { sessionId: "s" }, "turnId is required."],
  ["answerApproval", { sessionId: "s", approvalId: "a" }, "approved must be set to true or false."],
  [
    "streamSessions",
    { sessions: [{ sessionId: "s" }, { sessionId: "s" }] },
    "sessions names a session twice.",
  ],
])("%s names the invalid field in %j", (name, fields, message) => {
  const method = SessionService.method[name];
  expect(() => createRequestValidator(method.name)(create(method.input, fields))).toThrow(message);
});

it("refuses an unknown binary field, and accepts non-ASCII ids", () => {
  const request = create(SendMessageRequestSchema, { ...sendFields, messageId: "😀".repeat(256) });
  const withField15 = Uint8Array.of(...toBinary(SendMessageRequestSchema, request), 15 << 3, 1);
  const validateRequest = createRequestValidator("SendMessage");
  expect(() => validateRequest(request)).not.toThrow();
  expect(() => validateRequest(fromBinary(SendMessageRequestSchema, withField15))).toThrow(
    "The request has unknown field number 15.",
  );
});

import { MessageState } from "@midturn/protocol";
import { expect, it } from "vitest";
import { createMessage, findDeliveryViolations } from "./check-delivery.js";

const messages = [0, 1, 2].map((index) => createMessage(index, "some text"));
const [first, second, third] = messages;
const truncated = { ...third, text: third.text.slice(0, -1) };

const createTranscript = (...stored) =>
  stored.map(({ id, text, state = MessageState.DELIVERED }) => ({
    entry: { case: "message", value: { id, state, content: [{ part: { case: "text", value: text } }] } },
  }));
const createRequest = (included, fields = {}) => ({
  messages: included.map(({ text }) => ({ role: "user", text })),
  status: 200,
  responseText: "a",
  ...fields,
});
const validRun = {
  messages,
  transcript: createTranscript(...messages),
  requests: [createRequest([first]), createRequest([first, second]), createRequest([second, third])],
};

it("accepts a session whose first message was compacted", () => {
  expect(findDeliveryViolations(validRun)).toEqual([]);
});

it.each([
  ["m1 is in the transcript 0 times", [first, third]],
  ["m1 is in the transcript 2 times", [first, second, second, third]],
  ["transcript message 1 is m2, expected m1", [first, third, second]],
  ["m2 has different text in the transcript", [first, second, truncated]],
  ["m2 has the state UNCONFIRMED", [first, second, { ...third, state: MessageState.UNCONFIRMED }]],
])("reports that %s", (violation, stored) => {
  expect(findDeliveryViolations({ ...validRun, transcript: createTranscript(...stored) })).toContain(
    violation,
  );
});

it.each([
  ["request 0 contains a message twice: m0,m1,m2,m2", [...messages, third], {}],
  ["request 0 omits or reorders messages: m0,m2", [first, third], {}],
  ["request 0 omits or reorders messages: m1,m0,m2", [second, first, third], {}],
  ["request 0 has only a part of m2", [first, second, truncated], {}],
  ["m0 is in no request that the server answered", messages, { status: 400 }],
  ["m1 is in no request that the server answered", messages, { isSummary: true }],
  ["m2 is in no request that the server answered", messages, { responseText: "" }],
])("reports that %s", (violation, included, fields) => {
  expect(findDeliveryViolations({ ...validRun, requests: [createRequest(included, fields)] })).toContain(
    violation,
  );
});

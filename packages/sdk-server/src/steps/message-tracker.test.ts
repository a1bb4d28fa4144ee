import { expect, it } from "vitest";
import { MessageTracker } from "./message-tracker.js";
import { extractRequestParts } from "./request-parts.js";

const createUserMessage = (content, messageId) => ({ role: "user", content, messageId });
const createAssistantMessage = (content) => ({ role: "assistant", content });
const history = [
  createUserMessage("yes", "h1"),
  createAssistantMessage("First answer."),
  createUserMessage("yes", "h2"),
  createAssistantMessage("Second answer."),
];

/** Returns those of `pendingTexts` that `request` delivers. */
function findDelivered(pendingTexts, request) {
  const conversation = [...history, ...pendingTexts.map((text) => createUserMessage(text, text))];
  const tracker = new MessageTracker(extractRequestParts(conversation), pendingTexts);
  tracker.observe(request);
  return pendingTexts.filter((id) => tracker.hasWholeMessage(id));
}

it.each([
  ["merged into one string", ["one", "two"], [createUserMessage("one\n\ntwo")]],
  ["wrapped in retrieved context", ["no"], [createUserMessage("Context: nothing new.\nQuestion: no")]],
  [
    "followed by an assistant prefill",
    ["go"],
    [...history, createUserMessage("go"), createAssistantMessage("{")],
  ],
  [
    "separated by assistant messages",
    ["a", "b"],
    [...history, createUserMessage("a"), createAssistantMessage("OK"), createUserMessage("b")],
  ],
  ["equal to an earlier one, in a sliding window", ["yes"], [...history.slice(2), createUserMessage("yes")]],
  ["equal to an earlier one, and identified by id", ["yes"], [createUserMessage("yes", "yes")]],
  [
    "redacted, in a language without spaces",
    ["我的电话号码是 5551234"],
    [createUserMessage("我的电话号码是 [号码]")],
  ],
  ["in a Gemini body", ["go"], { contents: [{ role: "user", parts: [{ text: "go" }] }] }],
])("finds messages that are %s", (_, pendingTexts, request) => {
  expect(findDelivered(pendingTexts, request)).toEqual(pendingTexts);
});

it.each([
  ["equal to earlier messages", "yes", history],
  ["part of another word", "no", [...history, createUserMessage("nothing")]],
  ["replaced by a reminder", "skip closed tickets", [...history, createUserMessage("Reminder: be brief.")]],
  [
    "paraphrased in a summary",
    "skip closed tickets",
    [createUserMessage("So far the user agreed twice, and asked to skip all tickets that are closed.")],
  ],
  ["quoted in the system prompt", "go", [{ role: "system", content: "go" }, ...history]],
  ["quoted in an Anthropic tool result", "go", [createUserMessage([{ type: "tool_result", content: "go" }])]],
  [
    "quoted in a Bedrock tool result",
    "go",
    [createUserMessage([{ toolResult: { content: [{ text: "go" }] } }])],
  ],
])("does not find a message that is only %s", (_, pendingText, request) => {
  expect(findDelivered([pendingText], request)).toEqual([]);
});

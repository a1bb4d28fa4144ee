import type { LanguageModelV4Message, LanguageModelV4Prompt } from "@ai-sdk/provider";

/** The demo model's response for one step. */
export interface DemoResponse {
  readonly text: string;
  readonly call?: { readonly name: string; readonly input: object };
}

/** The sample data that `list_issues` returns. */
export const sampleIssues: readonly { title: string; state: "open" | "closed" }[] = [
  { title: "Search ignores accents", state: "open" },
  { title: "Export drops the last row", state: "closed" },
  { title: "Dark mode flashes on load", state: "open" },
  { title: "Login loops after a time-out", state: "closed" },
  { title: "Large uploads stall", state: "open" },
];

const closingText = "That is the end of my script. Send another message to run it again.";
const maxQuoteLength = 160;

/** Computes the next response. It depends only on `prompt`, so the script continues after a restart. */
export function getNextResponse(prompt: LanguageModelV4Prompt): DemoResponse {
  const runMessages = prompt.slice(
    prompt.findLastIndex((message) => getMessageText(message, "assistant").endsWith(closingText)) + 1,
  );
  const userTexts = runMessages
    .filter(({ role }) => role === "user")
    .map((message) => getMessageText(message, "user"));
  const unansweredMessages = runMessages.slice(runMessages.findLastIndex(({ role }) => role !== "user") + 1);
  const quotes = unansweredMessages
    .map((message) => formatQuote(getMessageText(message, "user")))
    .join(" and ");
  const isFirstStep = unansweredMessages.length === runMessages.length;
  const acknowledgement =
    quotes && (isFirstStep ? `You said ${quotes}. ` : `You added ${quotes}, so I'm changing course. `);

  if (getToolOutcome(runMessages, "list_issues") !== "done") {
    const introduction =
      "I'm a scripted demo, not a model: whatever you ask, I summarize some made-up issues. ";
    const suggestion = 'Type while I work. Try "skip the closed ones" or "don\'t post it". ';
    const text = `${acknowledgement}${isFirstStep ? introduction + suggestion : ""}First I'll list the issues.`;
    return { text, call: { name: "list_issues", input: {} } };
  }

  const summary = formatSummary(userTexts);
  const postOutcome = getToolOutcome(runMessages, "post_summary");
  const isPostDeclined = userTexts.some((text) => /(don['’]?t|do not|no|skip)\W+(the\W+)?post/i.test(text));
  if (postOutcome === undefined && !isPostDeclined) {
    const text = `${acknowledgement}Here is the summary.\n\n${summary}\n\nPosting it needs your approval.`;
    return { text, call: { name: "post_summary", input: { text: summary } } };
  }
  const summaryUpdate =
    postOutcome === undefined || acknowledgement ? `Here is the summary now.\n\n${summary}\n\n` : "";
  return {
    text: `${acknowledgement}${summaryUpdate}${postOutcome === "done" ? "The post went out." : "I didn't post it."} ${closingText}`,
  };
}

function formatSummary([request = "", ...steers]: string[]): string {
  const skipsClosed = [request, ...steers].some((text) =>
    /(skip|ignore|without|no)\b.*closed|only\b.*open/i.test(text),
  );
  const issues = sampleIssues.filter(({ state }) => !skipsClosed || state === "open");
  const lines = issues.map(({ title, state }) => `- ${title} (${state})`);
  return [...lines, ...steers.map((text) => `- Your note: ${formatQuote(text)}`)].join("\n");
}

function getToolOutcome(
  runMessages: LanguageModelV4Prompt,
  toolName: string,
): "done" | "not done" | undefined {
  const results = runMessages.flatMap((message) => (message.role === "tool" ? message.content : []));
  const lastResult = results.findLast((part) => part.type === "tool-result" && part.toolName === toolName);
  if (lastResult?.type !== "tool-result") return undefined;
  return lastResult.output.type === "text" ? "done" : "not done";
}

function getMessageText(message: LanguageModelV4Message, role: "user" | "assistant"): string {
  if (message.role !== role) return "";
  const parts = message.content.map((part) => {
    if (part.type === "text") return part.text;
    return part.type === "file" ? `[${part.filename ?? part.mediaType}]` : "";
  });
  return parts.join(" ");
}

function formatQuote(text: string): string {
  const line = text
    .slice(0, 4 * maxQuoteLength)
    .replace(/\s+/g, " ")
    .trim();
  return `"${line.length > maxQuoteLength ? `${line.slice(0, maxQuoteLength)}…` : line}"`;
}

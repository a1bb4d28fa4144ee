import {
  getToolCalls,
  MessageState,
  Mode,
  type Step,
  StepOutcome,
  ToolOutcome,
  type TranscriptEntry,
  TurnEndReason,
} from "@midturn/protocol";
import { z } from "zod";
import { quoteText } from "../refusal.js";
import {
  contentSchema,
  createEnumSchema,
  createListSchema,
  createMessageSchema,
  createOneofSchema,
  createPartsSchema,
  fileSchema,
  idSchema,
  optionalIdSchema,
  optionsSchema,
  requiredError,
} from "./field-schemas.js";

/** The error message for a time that is negative or exceeds the range of a `Date`. */
const timeError = "must be a time in milliseconds since the Unix epoch";
const timeSchema = z.number(timeError).min(0, timeError).max(8.64e15, timeError);
const jsonTextSchema = z.string().refine(isJsonText, "must be JSON text");

const userMessageSchema = createMessageSchema({
  id: optionalIdSchema,
  sender: optionalIdSchema,
  content: contentSchema,
  options: optionsSchema,
  createTime: timeSchema,
  state: z.literal(
    [MessageState.UNSPECIFIED, MessageState.DELIVERED],
    "must be unset or MESSAGE_STATE_DELIVERED",
  ),
  mode: createEnumSchema(Mode),
  requestedMode: createEnumSchema(Mode),
});
const outputPartSchema = createOneofSchema({
  text: z.string(),
  reasoning: z.string(),
  toolCall: createMessageSchema({ id: idSchema, name: idSchema }),
  source: createMessageSchema({}),
  file: fileSchema,
  data: createMessageSchema({ name: z.string().min(1, requiredError), json: jsonTextSchema }),
});
const toolResultSchema = createMessageSchema({
  outcome: createEnumSchema(ToolOutcome),
  files: createListSchema(fileSchema),
  structuredOutput: z.string().refine((text) => !text || isJsonText(text), "must be JSON text"),
});
const stepSchema = createMessageSchema({
  parts: createPartsSchema(outputPartSchema),
  results: createListSchema(toolResultSchema),
  outcome: createEnumSchema(StepOutcome).refine(
    (outcome) => outcome !== StepOutcome.ABANDONED,
    "must not be STEP_OUTCOME_ABANDONED",
  ),
});
const entrySchema = createMessageSchema({
  time: timeSchema,
  turnId: optionalIdSchema,
  entry: createOneofSchema({
    message: userMessageSchema,
    step: stepSchema,
    turnEnded: createMessageSchema({ reason: createEnumSchema(TurnEndReason) }),
    contextCompacted: createMessageSchema({}),
  }),
});

/** The schema of `CreateSessionRequest.history`. It reports only the first invalid entry. */
export const historySchema: z.ZodType<TranscriptEntry[]> = z
  .custom<TranscriptEntry[]>()
  .superRefine((entries, context) => {
    const seenKeys = { messageIds: new Set<string>(), sequences: new Set<number>() };
    for (const [index, entry] of entries.entries()) {
      const issue = entrySchema.safeParse(entry).error?.issues[0] ?? findReferenceIssue(entry, seenKeys);
      if (issue)
        return context.addIssue({ code: "custom", message: issue.message, path: [index, ...issue.path] });
      if (entry.entry.case === "message" && entry.entry.value.id)
        seenKeys.messageIds.add(entry.entry.value.id);
      seenKeys.sequences.add(entry.sequence);
    }
  });

/** Checks the ids and sequences that relate an entry to its own parts, or to earlier entries. */
function findReferenceIssue(
  { entry }: TranscriptEntry,
  seenKeys: { messageIds: ReadonlySet<string>; sequences: ReadonlySet<number> },
): { message: string; path: string[] } | undefined {
  let issueMessage: string | undefined;
  if (entry.case === "step") issueMessage = findToolCallIssue(entry.value);
  else if (entry.case === "message" && seenKeys.messageIds.has(entry.value.id))
    issueMessage = `has the same id as an earlier message: ${quoteText(entry.value.id)}`;
  else if (entry.case === "contextCompacted") {
    const { lastEntrySequence } = entry.value;
    if (lastEntrySequence && !seenKeys.sequences.has(lastEntrySequence))
      issueMessage = `has lastEntrySequence ${lastEntrySequence}, which is not the sequence of an earlier entry`;
  }
  return issueMessage ? { message: issueMessage, path: ["entry", "value"] } : undefined;
}

function findToolCallIssue(step: Step): string | undefined {
  const unansweredIds = new Set<string>();
  for (const call of getToolCalls(step)) {
    if (unansweredIds.has(call.id)) return `has two tool calls with the id ${quoteText(call.id)}`;
    unansweredIds.add(call.id);
  }
  const extraResult = step.results.find(({ callId }) => !unansweredIds.delete(callId));
  if (extraResult)
    return `has a result for ${quoteText(extraResult.callId.slice(0, 256))}, which is not an unanswered tool call of that step`;
  const [unansweredId] = unansweredIds;
  return unansweredId && `has no result for the tool call ${quoteText(unansweredId)}`;
}

function isJsonText(text: string): boolean {
  try {
    JSON.parse(text);
    return true;
  } catch {
    return false;
  }
}

import type { Message } from "@bufbuild/protobuf";
import { Fallback, MidStreamBehavior, Mode, QueueAction, QueuePolicy, Timing } from "@midturn/protocol";
import { z } from "zod";
import { createRefusal } from "../refusal.js";
import {
  contentSchema,
  createEnumSchema,
  createListSchema,
  createMessageSchema,
  createOneofSchema,
  idSchema,
  optionalIdSchema,
  optionsSchema,
  requiredError,
} from "./field-schemas.js";
import { historySchema } from "./history-schema.js";

const noteSchema = z.string().max(16_384, "must have at most 16384 characters");
const routingFields = {
  turnId: optionalIdSchema,
  fallback: createEnumSchema(Fallback),
  timing: createEnumSchema(Timing),
};
const sendFields = {
  sessionId: idSchema,
  messageId: idSchema,
  content: contentSchema,
  options: optionsSchema,
  ...routingFields,
};
const messageKey = { sessionId: idSchema, messageId: idSchema };

/** The schema of each method's request, keyed by method name. */
const schemasByMethod: Record<string, z.ZodType> = {
  CreateSession: createMessageSchema({
    sessionId: idSchema,
    agentId: optionalIdSchema,
    requiredFeatures: createListSchema(idSchema).refine(
      (features) => features.length <= 256,
      "must have at most 256 items",
    ),
    history: historySchema,
    forkFrom: createMessageSchema({ sessionId: idSchema, beforeMessageId: optionalIdSchema }).optional(),
  }).refine(
    (request) => !request.forkFrom || request.history.length === 0,
    "must not have both history and forkFrom",
  ),
  GetSession: createMessageSchema({ sessionId: idSchema }),
  ListSessions: createMessageSchema({}),
  WatchSessions: createMessageSchema({}),
  UpdateSession: createMessageSchema({ sessionId: idSchema }),
  DeleteSession: createMessageSchema({ sessionId: idSchema }),
  SendMessage: createMessageSchema({
    ...sendFields,
    mode: createEnumSchema(Mode),
    replacesMessageId: optionalIdSchema,
  }),
  Steer: createMessageSchema({ ...sendFields, turnId: idSchema }),
  GetMessage: createMessageSchema(messageKey),
  UpdateMessage: createMessageSchema({
    ...messageKey,
    requestId: idSchema,
    revision: z.number().min(1, requiredError),
    change: createOneofSchema({
      edit: createMessageSchema({ content: contentSchema }),
      move: createMessageSchema({ beforeMessageId: optionalIdSchema }),
      changeMode: createMessageSchema({
        ...routingFields,
        mode: createEnumSchema(Mode).refine(Boolean, requiredError),
      }),
      hold: createMessageSchema({}),
      release: createMessageSchema({}),
    }),
  }),
  WithdrawMessage: createMessageSchema(messageKey),
  UpdateQueue: createMessageSchema({
    sessionId: idSchema,
    requestId: idSchema,
    action: createEnumSchema(QueueAction).refine(Boolean, requiredError),
  }),
  StopTurn: createMessageSchema({
    sessionId: idSchema,
    turnId: idSchema,
    queue: createEnumSchema(QueuePolicy),
  }),
  AnswerApproval: createMessageSchema({
    sessionId: idSchema,
    approvalId: idSchema,
    approved: z.boolean({ error: "must be set to true or false" }),
    note: noteSchema,
  }),
  AnswerInput: createMessageSchema({
    sessionId: idSchema,
    inputId: idSchema,
    json: z.string(),
    declined: z.boolean(),
    note: noteSchema,
  }).refine(({ json, declined }) => (json === "") === declined, "must have either json or declined"),
  GetFile: createMessageSchema({ sessionId: idSchema, fileId: idSchema }),
  StreamTurn: createMessageSchema({
    sessionId: idSchema,
    target: createOneofSchema({ turnId: idSchema, messageId: idSchema }),
  }),
  StreamSessions: createMessageSchema({
    sessions: z
      .array(createMessageSchema({ sessionId: idSchema }))
      .min(1, "needs at least one session")
      .refine(
        (cursors) => new Set(cursors.map(({ sessionId }) => sessionId)).size === cursors.length,
        "names a session twice",
      ),
  }),
  GetCapabilities: createMessageSchema({ agentId: optionalIdSchema }),
  ListAgents: createMessageSchema({}),
  UpdateAgent: createMessageSchema({
    agentId: idSchema,
    midStreamBehavior: createEnumSchema(MidStreamBehavior),
  }),
};

/** Creates the validator of a method's requests. It throws `invalid_request`, naming the invalid field. */
export function createRequestValidator(methodName: string): (request: Message) => void {
  const schema = schemasByMethod[methodName];
  if (!schema) throw new Error(`${methodName} has no request schema.`);
  return (request) => {
    const issue = schema.safeParse(request).error?.issues[0];
    if (issue)
      throw createRefusal("invalid_request", `${formatFieldPath(request, issue.path)} ${issue.message}.`);
  };
}

/** Formats a field path as in JSON, where a oneof's member replaces the oneof. */
function formatFieldPath(request: Message, path: PropertyKey[]): string {
  const segments: PropertyKey[] = [];
  let parent = request as unknown as Record<PropertyKey, unknown>;
  for (const key of path) {
    if (key === "value") segments.splice(-1, 1, String(parent.case));
    else if (key === "case") segments.pop();
    else if (key !== "$unknown") segments.push(key);
    parent = parent[key] as typeof parent;
  }
  return z.core.toDotPath(segments) || "The request";
}

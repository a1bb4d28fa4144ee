import type { UserMessage } from "@midturn/protocol";
import type { MessageRecord } from "./gen/midturn/store/v1/records_pb.js";

export * from "./gen/midturn/store/v1/records_pb.js";

/** Returns a record's message, which is always set. */
export function getMessage(record: MessageRecord): UserMessage {
  return record.message as UserMessage;
}

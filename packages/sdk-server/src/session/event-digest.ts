import { hash } from "node:crypto";
import { toBinary } from "@bufbuild/protobuf";
import { type SessionEvent, SessionEventSchema } from "@midturn/protocol";

const digests = new WeakMap<SessionEvent, string>();

/**
 * Returns a 66-bit hash of an event. A log that is restored from a backup reuses sequence numbers. The hash
 * covers the timestamp, the random turn id and the content, so it distinguishes events with the same sequence.
 */
export function getEventDigest(event: SessionEvent): string {
  return digests.getOrInsertComputed(event, () =>
    hash("sha256", toBinary(SessionEventSchema, event), "base64url").slice(0, 11),
  );
}

/** Whether two events are identical. `undefined` represents the start of a log. */
export function isSameEvent(left: SessionEvent | undefined, right: SessionEvent | undefined): boolean {
  return left === right || (!!left && !!right && getEventDigest(left) === getEventDigest(right));
}

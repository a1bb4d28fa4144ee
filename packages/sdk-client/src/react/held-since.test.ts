import { TurnEndReason } from "@midturn/protocol";
import { expect, test } from "vitest";
import { getResumePoint, isHeldSince } from "./held-since.js";

const { COMPLETED, STOPPED } = TurnEndReason;
const createTurnEnd = (sequence, turnId, reason) => ({
  sequence,
  turnId,
  entry: { case: "turnEnded", value: { reason } },
});
const earlierStop = createTurnEnd(10, "t1", STOPPED);

test.for([
  ["no later entry", [earlierStop], false],
  ["a later completed turn", [earlierStop, createTurnEnd(15, "t2", COMPLETED)], false],
  ["a later stop", [earlierStop, createTurnEnd(15, "t2", STOPPED)], true],
  ["a stop at a lower sequence after a restore", [createTurnEnd(5, "restored", STOPPED)], true],
  ["a stop at the same sequence after a restore", [createTurnEnd(10, "restored", STOPPED)], true],
  ["a rewind that removed the entry", [], true],
])("isHeldSince() with %s", ([, transcript, expected]) => {
  const resumePoint = getResumePoint({ transcript: [earlierStop], sequence: 20 });
  expect(isHeldSince(resumePoint, { transcript })).toBe(expected);
});

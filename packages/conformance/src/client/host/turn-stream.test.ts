import { create } from "@bufbuild/protobuf";
import { StreamTurnRequestSchema } from "@midturn/protocol";
import { expect, test } from "vitest";
import { Trace } from "../trace/trace.js";
import { ScriptedSession } from "./session.js";
import { streamTurnFrames } from "./turn-stream.js";

test("ends the stream when its signal aborts during the wait for an event", async () => {
  const trace = new Trace(Infinity);
  const session = new ScriptedSession("s1", trace);
  const request = create(StreamTurnRequestSchema, { target: { case: "turnId", value: session.startTurn() } });
  const controller = new AbortController();
  const frames = streamTurnFrames(request, session, {
    trace,
    heartbeatIntervalMs: Infinity,
    signal: controller.signal,
  });
  expect((await frames.next()).value).toMatchObject({ caughtUp: true });
  const nextFrame = frames.next();
  await new Promise(setImmediate);
  controller.abort();
  expect(await nextFrame).toEqual({ done: true, value: undefined });
});

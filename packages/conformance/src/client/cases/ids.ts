import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";

function expectDistinct(name: string, ids: readonly string[]) {
  // Hosts accept only ids of 1 to 256 characters with no control characters.
  const areIdsValid = ids.every((id) => /^\P{Cc}{1,256}$/u.test(id));
  assertCondition(
    areIdsValid && new Set(ids).size === ids.length,
    `Each request has a valid, unique ${name}.`,
    `The values were ${JSON.stringify(ids)}.`,
  );
}

/** Each new message and mutation has a unique idempotency key. */
export const idCases: ClientCase[] = [
  defineCase("ids/same-text-twice", { covers: ["CLIENT-1"], needs: ["send"] }, async (context) => {
    expectDistinct("message_id", [
      await context.sendAndAcknowledge("yes"),
      await context.sendAndAcknowledge("yes"),
      await context.sendAndAcknowledge("yes", "steer"),
    ]);
  }),

  defineCase("ids/after-restart", { covers: ["CLIENT-1"], needs: ["send"] }, async (context) => {
    const ids: string[] = [];
    // Use two new processes, so that a counter or a seeded generator produces the same id in both.
    while (ids.length < 2) {
      await context.restartClient();
      ids.push(await context.sendAndAcknowledge("yes"));
    }
    expectDistinct("message_id", ids);
  }),

  defineCase("ids/queue-changes", { covers: ["CLIENT-1"], needs: ["updateQueue"] }, async (context) => {
    const ids: string[] = [];
    context.session.putMessage("m1");
    for (const action of ["hold", "release", "hold", "hold"] as const) {
      if (ids.length % 3 === 0) await context.restartClient();
      const pendingCommand = context.sendCommand("updateQueue", { action });
      const call = await context.waitForCall("updateQueue");
      expectDistinct("request_id", [...ids, call.request.requestId]);
      ids.push(call.request.requestId);
      call.respond();
      await context.expectSuccess(pendingCommand);
    }
  }),

  defineCase("ids/edits", { covers: ["CLIENT-1"], needs: ["edit"] }, async (context) => {
    const ids: string[] = [];
    for (const id of ["m1", "m2"]) context.session.putMessage(id);
    for (const [messageId, revision] of [
      ["m1", 1],
      ["m1", 2],
      ["m2", 1],
    ] as const) {
      const pendingEdit = context.sendCommand("edit", { messageId, revision, text: "the same text" });
      const call = await context.waitForCall("updateMessage");
      ids.push(call.request.requestId);
      call.respond();
      await context.expectSuccess(pendingEdit);
    }
    expectDistinct("request_id", ids);
  }),
];

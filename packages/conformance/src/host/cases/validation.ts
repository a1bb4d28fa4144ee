import { create } from "@bufbuild/protobuf";
import { ContentPartSchema } from "@midturn/protocol";
import { defineCase, type HostCase } from "../define-case.js";
import { expectEqual, expectMessage, expectRefusal } from "../kit/expect.js";
import { change } from "../kit/session-client.js";
import { getSampleCalls } from "./sample-calls.js";

const caseSpec = { covers: ["CALL-7"], live: true };
const invalidIds = [
  "x".repeat(257),
  "😀".repeat(257),
  "line\nbreak",
  "nul\u0000",
  "del\u007f",
  "next\u0085line",
];

/** Creates a pattern that matches the field `name` in camelCase, in snake_case or with spaces. */
function createFieldPattern(name: string): RegExp {
  return new RegExp(name.replace(/[A-Z]/g, "[_ ]?$&"), "i");
}

/** Invalid requests. */
export const validationCases: HostCase[] = [
  defineCase("invalid/required-field-unset", caseSpec, async ({ host, session }) => {
    const optionalFields = ["pageSize", "hold"];
    await session.expectNoChange(async () => {
      for (const { path, body, feature, send } of getSampleCalls(host, session.id)) {
        if (feature && !host.hasFeature(feature)) continue;
        for (const name of Object.keys(body)) {
          if (optionalFields.includes(name) || (name === "agentId" && !path.endsWith("UpdateAgent")))
            continue;
          // The sample's turn, message and approval do not exist, and the host may report that before
          // validating other fields.
          if (/Steer|StopTurn/.test(path) && name !== "turnId" && name !== "sessionId") continue;
          if (
            /UpdateMessage|Answer/.test(path) &&
            !["sessionId", "messageId", "approvalId", "inputId"].includes(name)
          )
            continue;
          const { [name]: _, ...bodyWithoutField } = body;
          await expectRefusal(send(host, bodyWithoutField), "invalid_request", createFieldPattern(name));
        }
      }
      await expectRefusal(
        host.openSessionsStream({ sessionId: "" }).waitForEnd(),
        "invalid_request",
        createFieldPattern("sessionId"),
      );
    });
  }),

  defineCase(
    "invalid/steer-or-stop-without-turn",
    { covers: ["CALL-7", "STOP-1"] },
    async ({ host, session }) => {
      const turn = await session.start();
      const { $typeName: _, mode: __, ...steer } = session.createDraft("S").request;
      await session.expectNoChange(async () => {
        await expectRefusal(host.sessions.steer(steer), "invalid_request", createFieldPattern("turnId"));
        await expectRefusal(session.stop({ id: "" }), "invalid_request", createFieldPattern("turnId"));
        await expectRefusal(
          host.sessions.steer({ ...steer, turnId: turn.id, content: [] }),
          "invalid_request",
          /content/i,
        );
        await expectRefusal(
          host.sessions.steer({ ...steer, turnId: turn.id, messageId: "" }),
          "invalid_request",
          createFieldPattern("messageId"),
        );
      });
    },
  ),

  defineCase("invalid/ids", caseSpec, async ({ host, session }) => {
    await session.expectNoChange(async () => {
      for (const id of invalidIds) {
        await expectRefusal(
          host.sessions.createSession({ sessionId: id, agentId: host.agentId }),
          "invalid_request",
          createFieldPattern("sessionId"),
        );
        await expectRefusal(session.send(id), "invalid_request", createFieldPattern("messageId"));
        await expectRefusal(session.withdraw({ id }), "invalid_request", createFieldPattern("messageId"));
        await expectRefusal(
          session.updateQueue("HOLD", id),
          "invalid_request",
          createFieldPattern("requestId"),
        );
      }
    });
  }),

  defineCase("invalid/odd-ids-are-valid-and-exact", { covers: ["CALL-7", "ADMIT-3"] }, async ({ host }) => {
    const session = await host.openSession({ id: `${host.generateSessionId()} ../é'"<%00>😀` });
    await session.start();
    const ids = ["😀".repeat(256), "a", "A", " a", "\u00e9", "e\u0301", "__proto__", "'; --/../%"];
    for (const id of ids) expectMessage((await session.send(id)).ack, { state: "QUEUED", revision: 1 });
    const cleared = await session.updateQueue("CLEAR", "😀".repeat(256));
    expectEqual(
      cleared.map(({ id }) => id),
      ids,
      "the ids of the cleared messages",
    );
  }),

  defineCase("invalid/content", { covers: ["CALL-7"] }, async ({ host, session }) => {
    for (const mode of ["QUEUE", "STEER"] as const) {
      await session.expectNoChange(async () => {
        for (const parts of [[], [""], [" \n\t"], ["words", ""], ["words", "\u2003\u00a0"]])
          await expectRefusal(
            session.send("A", { mode, content: () => parts }),
            "invalid_request",
            /content|text/i,
          );
        await expectRefusal(
          host.sessions.sendMessage({
            ...session.createDraft("A", { mode }).request,
            content: [create(ContentPartSchema)],
          }),
          "invalid_request",
          /content|part/i,
        );
      });
      if (mode === "QUEUE") await session.start();
    }
  }),

  defineCase("invalid/media-type", { ...caseSpec, needs: ["files"] }, async ({ session }) => {
    for (const mediaType of ["", "png", "image/", "/png", "image/png/x"]) {
      const sendPromise = session.send("A", {
        content: (text) => [text, { mediaType, data: Uint8Array.of(1) }],
      });
      await expectRefusal(
        sendPromise,
        ["invalid_request", ...(mediaType ? (["media_type_unsupported"] as const) : [])],
        /media.?type|type/i,
      );
    }
  }),

  defineCase(
    "invalid/stream-request",
    { covers: ["CALL-7", "STREAM-5"], live: true },
    async ({ host, session }) => {
      const sessionId = session.id;
      await expectRefusal(host.openSessionsStream().waitForEnd(), "invalid_request", /session/i);
      await expectRefusal(
        host.openSessionsStream({ sessionId }, { sessionId }).waitForEnd(),
        "invalid_request",
        /session/i,
      );
      const streamWithoutTarget = host.openStream((options) =>
        host.sessions.streamTurn({ sessionId }, options),
      );
      await expectRefusal(
        streamWithoutTarget.waitForEnd(),
        "invalid_request",
        /target|turn.?id|message.?id/i,
      );
    },
  ),

  defineCase("invalid/page-token", caseSpec, async ({ host, session }) => {
    const pageToken = "not a token";
    await expectRefusal(
      host.sessions.getSession({ sessionId: session.id, pageToken }),
      "invalid_request",
      createFieldPattern("pageToken"),
    );
    if (!host.hasFeature("session_management")) return;
    await expectRefusal(
      host.sessions.listSessions({ pageToken }),
      "invalid_request",
      createFieldPattern("pageToken"),
    );
    await expectRefusal(
      host.openStream((options) => host.sessions.watchSessions({ pageToken }, options)).waitForEnd(),
      "invalid_request",
    );
  }),

  defineCase(
    "invalid/update-message",
    { covers: ["CALL-7", "CHANGE-4"], needs: ["queue_editing"] },
    async ({ session }) => {
      await session.start();
      const message = await session.send("A");
      await session.expectNoChange(async () => {
        await expectRefusal(session.updateMessage(message, undefined), "invalid_request", /change|edit/i);
        await expectRefusal(
          session.updateMessage(message, change.hold(), { revision: 0 }),
          "invalid_request",
          /revision/i,
        );
        await expectRefusal(
          session.updateMessage(message, change.hold(), { requestId: "" }),
          "invalid_request",
          createFieldPattern("requestId"),
        );
        await expectRefusal(
          session.updateMessage(message, change.mode("UNSPECIFIED")),
          "invalid_request",
          /mode/i,
        );
        await expectRefusal(session.updateMessage(message, change.edit()), "invalid_request", /content/i);
        await expectRefusal(
          session.updateMessage(message, change.edit(" ")),
          "invalid_request",
          /content|text/i,
        );
      });
    },
  ),

  defineCase(
    "invalid/answer-without-verdict",
    { covers: ["CALL-7", "TOOL-4"], needs: ["approvals", "approval tool"] },
    async ({ host, session }) => {
      const { approval } = await session.startTurnHeldAtApproval();
      const answerWithoutDecision = () =>
        host.sessions.answerApproval({ sessionId: session.id, approvalId: approval.id });
      await session.expectNoChange(() =>
        expectRefusal(answerWithoutDecision(), "invalid_request", /approved/i),
      );
    },
  ),
];

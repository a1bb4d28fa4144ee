import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { createScriptedProvider } from "@midturn/conformance/provider";
import { MessageState, Mode, ToolOutcome, TurnEndReason } from "@midturn/protocol";
import { onTestFinished } from "vitest";
import { createTextPart, startHost } from "../../../../sdk-server/src/testing/test-host.js";

export { createTemporaryDirectory } from "../../../../sdk-server/src/testing/temporary-directory.js";

/** Starts a scripted provider. `model` excludes side requests, such as title generation, which lack the tool. */
export async function startModel(providerOptions = {}) {
  const provider = await createScriptedProvider({ timeoutMs: 60_000, ...providerOptions });
  onTestFinished(() => provider.close());
  return {
    provider,
    model: provider.route(({ tools }) => tools.some((name) => name.includes("scripted_tool"))),
  };
}

/** Starts a real host with `harness` as its agent. */
export async function startHarnessHost(harness) {
  const host = await startHost({
    harness,
    authorize: () => ["read", "send", "steer", "approve", "control", "manage"],
  });
  const waitForState = (id, state) =>
    host.waitForMatchingEvent(
      ({ value }) => value.message?.id === id && value.message.state === MessageState[state],
    );
  return {
    ...host,
    waitForState,
    sendText: (id, value) => host.send(id, { content: [createTextPart(value)] }),
    /** Sends a steer, and waits until the harness has taken the message. */
    async steer(id) {
      await host.send(id, { mode: Mode.STEER });
      await waitForState(id, "PROCESSING");
    },
    /** Waits for the first event of type `kind` in the turn. */
    async waitForTurnEvent(turnId, kind) {
      for await (const { events } of host.rpc.streamTurn({
        sessionId: "s",
        target: { case: "turnId", value: turnId },
      })) {
        if (events.some(({ event }) => event.case === kind)) return;
      }
    },
    stopTurn: async () => host.rpc.stopTurn({ sessionId: "s", turnId: (await host.getSnapshot()).turn.id }),
    waitForTurnEnd: async (nth = 1) => TurnEndReason[(await host.waitForEvent("turnEnded", nth)).reason],
    /** Answers the nth approval, and returns its tool call. */
    async answerApproval(nth, approved, note = "") {
      const { id: approvalId, call } = await host.waitForEvent("approvalRequested", nth);
      await host.rpc.answerApproval({ sessionId: "s", approvalId, approved, note });
      return call;
    },
    async waitForToolResult(nth = 1) {
      const { outcome, output } = await host.waitForEvent("toolResult", nth);
      return `${ToolOutcome[outcome]} ${output}`;
    },
  };
}

/** Returns every occurrence of `markers` in the request's conversation, in order. */
export function findMarkers(request, ...markers) {
  const texts = request.items.filter(({ type }) => type !== "system").map((item) => item.text ?? "");
  return texts.join("\n").match(new RegExp(markers.join("|"), "g")) ?? [];
}

/** Returns the paths of the thread files under `directory` that contain `marker`. */
export function findThreadFiles(directory, marker) {
  return readdirSync(directory, { recursive: true, withFileTypes: true })
    .filter((entry) => entry.name.endsWith(".jsonl"))
    .map((entry) => join(entry.parentPath, entry.name))
    .filter((path) => readFileSync(path).includes(marker));
}

/** Whether a process is still running. */
export function isRunning(pid) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

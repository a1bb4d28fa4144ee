import { join } from "node:path";
import { textOf } from "@midturn/protocol";
import { openSqliteStore } from "../index.js";
import { createMockHarness, steerableCapabilities } from "./mock-harness.js";
import { createTemporaryDirectory } from "./temporary-directory.js";
import { startHost } from "./test-host.js";

/** Creates a mock harness that declares every conversation feature, and the option `model`. */
export function createConversationHarness() {
  const features = ["rewind", "history_import", "context_messages", "input_requests", "agent_turns"];
  return createMockHarness({
    ...steerableCapabilities,
    features: [...steerableCapabilities.features, ...features],
    mediaTypes: ["image/*", "text/*"],
    options: { model: { choices: ["small", "large"] } },
  });
}

/** Starts a host on SQLite. Its `restart(overrides)` closes it, and returns a new host on the same database. */
export async function startConversationHost(
  options = {},
  path = join(createTemporaryDirectory(), "midturn.db"),
) {
  const host = await startHost({
    harness: createConversationHarness(),
    store: openSqliteStore(path),
    ...options,
  });
  async function restart(overrides = {}) {
    await host.close();
    return startConversationHost({ ...options, ...overrides }, path);
  }
  return { ...host, restart };
}

/** Sends a message, answers it with "re ID", and waits for the end of its turn. */
export async function completeExchange(host, messageId, fields = {}) {
  await host.send(messageId, fields);
  const turn = await host.harness.next();
  await turn.deliver();
  await turn.emit(
    { type: "text", text: `re ${messageId}` },
    { type: "providerData", data: `data ${messageId}` },
  );
  turn.finish();
  const target = { case: "turnId", value: turn.turnId };
  await Array.fromAsync(host.rpc.streamTurn({ sessionId: turn.sessionId, target }));
}

/** Returns the text of each message and step, and the kind of each other entry. */
export function describeEntries(entries) {
  return entries.map(({ entry }) =>
    entry.case === "message" || entry.case === "step" ? textOf(entry.value) : entry.case,
  );
}

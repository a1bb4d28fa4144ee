import { EventEmitter, on } from "node:events";
import { Receipt, Steering } from "@midturn/protocol";
import { createGate } from "./gate.js";

export const steerableCapabilities = {
  steering: Steering.NATIVE,
  receipt: Receipt.HISTORY,
  features: ["steer_now", "extends_turns", "reports_steps", "approvals", "resumes_turns"],
  mediaTypes: ["image/*"],
};

/** Creates a mock harness. The test receives each run from `next()`, and drives it. */
export function createMockHarness(capabilities = steerableCapabilities, { ignoresAbort = false } = {}) {
  const emitter = new EventEmitter();
  const calls = on(emitter, "call");
  return {
    capabilities,
    run(turn) {
      const { opened, open: finish, fail } = createGate();
      if (!ignoresAbort) turn.signal.addEventListener("abort", finish);
      const deliver = (messages = turn.input) =>
        turn.emit({ type: "delivered", messageIds: messages.map(({ id }) => id) });
      emitter.emit("call", Object.assign(Object.create(turn), { finish, fail, deliver }));
      return opened;
    },
    next: async () => (await calls.next()).value[0],
  };
}

import { expect, test, vi } from "vitest";
import { ListenerSlot } from "./listener-slot.js";

test("buffers each agent turn for its own run, and drops messages outside a turn", async () => {
  const slot = new ListenerSlot();
  slot.onAgentTurn = vi.fn();
  const results = ["stale", "start 1", "end 1", "stale", "start 2", "end 2"].map((message) =>
    slot.dispatch((listener) => listener(message), message.startsWith("start")),
  );

  for (const turnNumber of [1, 2]) {
    expect([slot.hasAgentTurn, slot.onAgentTurn.mock.calls.length]).toEqual([true, turnNumber]);
    slot.attach(function listener(message) {
      if (message.startsWith("end")) slot.detach(listener);
      return turnNumber;
    });
  }
  expect(slot.hasAgentTurn).toBe(false);
  expect(await Promise.all(results)).toEqual([undefined, 1, 1, undefined, 2, 2]);
});

import { createUnavailableError } from "../host/refusals.js";
import { assertCondition } from "../trace/trace.js";
import { type ClientCase, defineCase } from "./define-case.js";

const backoffOptions = { covers: ["CLIENT-14"], retrySettings: { maxDelayMs: 5_000 } };

/** Fails up to 9 attempts in a row, and asserts that the delay between attempts increases. */
async function expectIncreasingDelays(failNextAttempt: () => Promise<number>) {
  const delaysMs: number[] = [];
  for (let previousAttemptMs = await failNextAttempt(); delaysMs.length < 8;) {
    const attemptMs = await failNextAttempt();
    delaysMs.push(attemptMs - previousAttemptMs);
    // Require two consecutive long delays, so that one scheduler stall is not mistaken for backoff.
    if (Math.min(...delaysMs.slice(-2)) > Math.max(150, 1.3 * Math.min(...delaysMs))) return;
    previousAttemptMs = attemptMs;
  }
  assertCondition(
    false,
    "The delay between attempts increases.",
    `The delays were ${delaysMs.join(", ")} ms.`,
  );
}

/** Advisory cases, for the SHOULD requirements. */
export const advisoryCases: ClientCase[] = [
  defineCase("advice/back-off-between-retries", { ...backoffOptions, needs: ["send"] }, async (context) => {
    context.send("skip the closed ones");
    await expectIncreasingDelays(async () => {
      const call = await context.waitForCall("sendMessage");
      call.refuse(createUnavailableError());
      return call.atMs;
    });
  }),

  defineCase(
    "advice/back-off-between-reconnects",
    { ...backoffOptions, needs: ["watch"] },
    async (context) => {
      context.host.onStream = (stream) => stream.injectFault(createUnavailableError());
      context.sendCommand("watch", {});
      await expectIncreasingDelays(
        async () => (await context.waitForNextStream("The client reconnects.")).atMs,
      );
    },
  ),

  defineCase("advice/one-stream", { covers: ["CLIENT-15"], needs: ["watch"] }, async (context) => {
    const { host } = context;
    while (host.sessions.size < 7) await context.watch(host.addSession());
    await context.watch();
    const getOpenStreams = () => host.streams.filter((stream) => stream.isOpen);
    await context.trace.waitUntil(
      "One stream carries all seven sessions.",
      () => getOpenStreams().length === 1 && getOpenStreams()[0]?.sentSequences.size === 7,
      () => `${getOpenStreams().length} streams were open.`,
    );
  }),

  defineCase(
    "advice/required-features",
    { covers: ["CLIENT-16"], needs: ["createSession"] },
    async (context) => {
      context.host.heldMethods.add("createSession");
      context.sendCommand("createSession", { requiredFeatures: ["approvals"] });
      const { request, json } = await context.waitForCall("createSession");
      assertCondition(
        request.requiredFeatures.includes("approvals"),
        'required_features includes "approvals".',
        `The request was ${json}`,
      );
    },
  ),
];

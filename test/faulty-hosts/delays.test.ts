// Tests of slow agents. Each delay occurs inside the agent under test, and exceeds `timeoutMs`.
import { setTimeout } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { certifyFaultyHost } from "./certify-faulty-host.js";

const timeoutMs = 2000;
const getUnverifiedLevels = ({ levels }) => levels.filter(({ status }) => status === "unverified");
const findCase = ({ cases }, caseId) => cases.find(({ id }) => id === caseId);

/** Creates a fault that awaits `wait()` before the first model request of each session, except the probe's. */
const delayStart = (wait) => ({
  async model(options, send) {
    if (JSON.stringify(options.prompt).includes("ref_M1_")) await wait();
    return send(options);
  },
});

/** Creates a fault that awaits `wait()` before it reports a model error. */
const delayRetry = (wait) => ({
  loop: () => ({ maxRetries: 0 }),
  model: (options, send) => send(options).catch((error) => wait().then(() => Promise.reject(error))),
});

const waitPastTimeout = () => setTimeout(timeoutMs + 500);
const waitForever = () => new Promise(() => {});

describe.concurrent.each([
  ["starting", delayStart, "event/a-plain-turn", "startTimeoutMs", /still starting.*--start-timeout/],
  ["retrying", delayRetry, "fail/holds-steers", "retryTimeoutMs", /still retrying.*--retry-timeout/],
])("an agent that is still %s", { timeout: 60_000 }, (_, createFault, caseId, option, expectedReason) => {
  it(`passes after timeoutMs, within ${option}`, async () => {
    const options = { select: [caseId], timeoutMs, [option]: 30_000 };
    const result = await certifyFaultyHost(createFault(waitPastTimeout), options);
    expect(findCase(result, caseId)).toMatchObject({ outcome: "passed" });
  });

  it(`is neither failed nor certified after ${option}`, async () => {
    const options = { select: [caseId], timeoutMs, [option]: timeoutMs + 1000 };
    const result = await certifyFaultyHost(createFault(waitForever), options);
    expect(findCase(result, caseId)).toMatchObject({
      outcome: "not_run",
      timedOut: true,
      reason: expect.stringMatching(expectedReason),
    });
    expect(getUnverifiedLevels(result)).toContainEqual(expect.objectContaining({ level: "core" }));
  });
});

it("a case whose agent waits to retry releases its concurrency slot", { timeout: 60_000 }, async () => {
  const otherCaseEnded = Promise.withResolvers();
  const result = await certifyFaultyHost(
    delayRetry(() => otherCaseEnded.promise),
    {
      select: ["fail/holds-steers", "event/a-plain-turn"],
      concurrency: 1,
      retryTimeoutMs: 30_000,
      onCase: ({ id }) => id === "event/a-plain-turn" && otherCaseEnded.resolve(),
    },
  );
  expect(findCase(result, "fail/holds-steers")).toMatchObject({ outcome: "passed" });
});

import { createHash } from "node:crypto";
import { defineCase, type HostCase } from "../define-case.js";
import { actions, type FuzzContext, findOpenExchange, performAction } from "./actions.js";

const sequenceLength = 20;
const covers = ["DELIVER-1", "DELIVER-2", "DELIVER-3", "DELIVER-4", "ORDER-1", "EVENT-2"];
const weightedActionNames = Object.entries(actions).flatMap(([name, { weight }]) =>
  Array<string>(weight).fill(name),
);

/**
 * Creates `count` random cases, with consecutive seeds starting at `seed`. Every fourth seed includes a kill,
 * and requires a durable host.
 */
export function createRandomCases({ count, seed }: { count: number; seed: number }): HostCase[] {
  return Array.from({ length: count }, (_, index) =>
    createSequenceCase(`random/seed-${seed + index}`, generateSequence(seed + index)),
  );
}

/** Generates the space-separated actions for `seed`. Two actions joined by `+` run concurrently. */
function generateSequence(seed: number): string {
  let randomCallCount = 0;
  const nextRandomInt = (upperBound: number) =>
    createHash("sha256").update(`${seed} ${randomCallCount++}`).digest().readUInt32BE() % upperBound;
  const pickAction = () => weightedActionNames[nextRandomInt(weightedActionNames.length)];
  const steps = Array.from({ length: sequenceLength }, () =>
    nextRandomInt(4) === 0 ? `${pickAction()}+${pickAction()}` : pickAction(),
  );
  if (seed % 4 === 0) steps[5 + nextRandomInt(sequenceLength - 10)] = "kill";
  return ["queue", ...steps].join(" ");
}

/**
 * Creates a case that runs the actions in `sequence`.
 *
 * @throws Error if `sequence` is empty, names an unknown action, or joins `kill` to another action.
 */
export function createSequenceCase(id: string, sequence: string): HostCase {
  const steps = sequence
    .split(/\s+/)
    .filter(Boolean)
    .map((step) => step.split("+"));
  const unknownAction = steps.flat().find((name) => !Object.hasOwn(actions, name));
  if (unknownAction !== undefined || steps.length === 0)
    throw new Error(
      `Unknown action ${JSON.stringify(unknownAction ?? "")}. Expected one of: ${Object.keys(actions).join(", ")}.`,
    );
  if (steps.some((step) => step.length > 1 && step.includes("kill")))
    throw new Error('The action "kill" cannot be joined to another action with "+".');

  const needs = steps.flat().includes("kill") ? (["durable", "restarts"] as const) : [];
  return {
    ...defineCase(id, { covers, needs }, async (context) => {
      let messageCount = 0;
      const fuzzContext = { ...context, generateMessageId: () => `R${++messageCount}` };
      for (const step of steps) {
        context.host.scope.record("process", `action ${step.join("+")}`);
        await Promise.all(step.map((name) => performAction(name, fuzzContext)));
        await waitUntilQuiescent(fuzzContext);
      }
    }),
    rerunArguments: ["--sequence", formatSequence(steps)],
    listShrinkCandidates: () =>
      shrinkSequence(steps).map((candidate) => createSequenceCase(id, formatSequence(candidate))),
  };
}

// Waits until the host is idle or blocked on the suite. This makes a sequence deterministic, except for its
// concurrent actions.
async function waitUntilQuiescent(fuzzContext: FuzzContext): Promise<void> {
  const { host, session, model } = fuzzContext;
  const isQuiescent = () => {
    const { turn } = session.log.state;
    if (turn?.stopping?.graceful === false) return false;
    const isInTool = model.toolUses.some(
      ({ run, sequenceAtStart }) =>
        sequenceAtStart !== undefined && !run?.outcome && !run?.isCancelled && turn?.step,
    );
    return !turn || isInTool || findOpenExchange(fuzzContext);
  };
  do {
    await host.scope.waitUntil(
      "the session to become idle, or to block on the model or the tool",
      isQuiescent,
    );
    await session.takeSnapshot();
  } while (!isQuiescent());
}

function formatSequence(steps: string[][]): string {
  return steps.map((step) => step.join("+")).join(" ");
}

/**
 * Returns shrink candidates: `steps` with a half, a quarter and so on down to one step removed, then with
 * each concurrent pair reduced to one action.
 */
function shrinkSequence(steps: string[][]): string[][][] {
  const shortenedSequences: string[][][] = [];
  for (let size = steps.length >> 1; size >= 1; size >>= 1)
    for (let end = steps.length; end > 0; end -= size)
      shortenedSequences.push(steps.toSpliced(Math.max(0, end - size), Math.min(size, end)));
  const serializedSequences = steps.flatMap((step, index) =>
    step.length > 1 ? step.map((name) => steps.with(index, [name])) : [],
  );
  return [...shortenedSequences, ...serializedSequences];
}

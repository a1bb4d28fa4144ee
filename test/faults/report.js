import { StepOutcome, ToolOutcome } from "@midturn/sdk-client";
import { getEventValues, isInLog } from "./record-queries.js";

/** Counts the sessions, messages, turns, requests and tool runs in a run's record. */
export function computeTotals({ sessions, requests, toolRuns }) {
  const events = sessions.flatMap((session) => session.events);
  const sends = sessions.flatMap((session) => session.sends);
  const checkpoints = sessions.flatMap((session) => session.checkpoints);
  // A rewind also expires a cursor, but leaves its event in the log.
  const discardedCheckpoints = sessions.flatMap((session) =>
    session.checkpoints.filter(({ events }) => events.some((event) => !isInLog(session.events, event))),
  );
  const isBurst = ({ messageIds }) =>
    sends.filter(({ id, mode }) => mode === "collect" && messageIds.includes(id)).length > 1;
  const countEvents = (kind, matches) => getEventValues(events, kind).filter(matches).length;
  // A rewind does not wait for running tools. The results that it stores have an actor, and no fault caused them.
  const unknownResultCount = events.filter(
    ({ actor, event }) =>
      !actor && event.case === "toolResult" && event.value.outcome === ToolOutcome.UNKNOWN,
  ).length;
  return {
    sessions: sessions.length,
    "messages acknowledged": sends.filter(({ outcome }) => outcome !== "refused").length,
    "messages withdrawn": sends.filter(({ outcome }) => outcome === "withdrawn").length,
    turns: countEvents("turnEnded", Boolean),
    "turns failed": countEvents("turnEnded", ({ failure }) => failure),
    "turns opened by a burst": countEvents("turnStarted", isBurst),
    "context messages": sends.filter(({ mode, outcome }) => mode === "context" && outcome !== "refused")
      .length,
    rewinds: countEvents("rewound", Boolean),
    "input requests answered": countEvents("inputResolved", ({ json }) => json),
    "model requests": requests.length,
    "requests to the alternative model": requests.filter(({ model }) => model === "alternative").length,
    "steps abandoned": countEvents("stepEnded", ({ outcome }) => outcome === StepOutcome.ABANDONED),
    "tool runs": toolRuns.length,
    "tool results unknown": unknownResultCount,
    "cursors kept by restores": checkpoints.filter(({ refusal }) => !refusal).length,
    "cursors expired by restores": discardedCheckpoints.filter(({ refusal }) => refusal).length,
  };
}

/** Formats a run's result as Markdown. */
export function formatReport({ record, injectedFaults, disk, breaches }) {
  const rows = [...new Set(injectedFaults.map(({ name }) => name))].sort().map((name) => {
    const planned = injectedFaults.filter((fault) => fault.name === name);
    const outcomes = planned.flatMap(({ outcome }) => outcome || []);
    const sumCounter = (key) => outcomes.reduce((total, outcome) => total + Number(outcome[key] ?? 0), 0);
    const details = Object.keys(outcomes[0] ?? {})
      .filter((key) => key !== "midTurn" && sumCounter(key) !== 0)
      .map((key) => (key === "takeoverMs" ? formatTakeoverTimes(outcomes) : `${sumCounter(key)} ${key}`));
    if (name === "full disk") details.unshift(disk);
    return `| ${name} | ${outcomes.length} of ${planned.length} | ${sumCounter("midTurn")} | ${details.join("; ")} |`;
  });
  const totals = Object.entries(computeTotals(record)).map(([name, count]) => `${count} ${name}`);
  return [
    "| Fault | Injected | Mid-turn | |",
    "| --- | --- | --- | --- |",
    ...rows,
    "",
    `${totals.join(", ")}.`,
    ...breaches.slice(0, 50).map(({ kind, text }) => `- ${kind}: ${text}`),
    `${breaches.length} breaches.`,
  ].join("\n");
}

function formatTakeoverTimes(outcomes) {
  const timesMs = outcomes.flatMap(({ takeoverMs }) => takeoverMs).sort((left, right) => left - right);
  const formatSeconds = (ms) => `${(ms / 1000).toFixed(1)} s`;
  return `${timesMs.length} turns resumed after ${formatSeconds(timesMs[0])} to ${formatSeconds(timesMs.at(-1))}`;
}

import { isDeepStrictEqual } from "node:util";
import { MessageState, ToolOutcome } from "@midturn/sdk-client";

/** Whether a restore may have discarded an operation: it ended after the backup began, and began before the restore. */
export function isInRestoreWindow(restores, startTime, endTime) {
  return restores.some(({ window }) => endTime >= window.startTime && startTime <= window.endTime);
}

export function isInLog(events, event) {
  return isDeepStrictEqual(event, events[event.sequence - 1]);
}

/** Returns the names of the model requests whose output an event contains. */
export function getRequestNames({ case: kind, value }) {
  const isToolOutput = kind === "toolResult" && value.outcome === ToolOutcome.OK;
  const text =
    kind === "textDelta" ? value.text : kind === "toolCall" ? value.id : isToolOutput ? value.output : "";
  return text.match(/r\d+/g) ?? [];
}

/** Returns the payloads of a log's events of one kind. */
export function getEventValues(events, kind) {
  return events.filter(({ event }) => event.case === kind).map(({ event }) => event.value);
}

export function findDuplicates(items) {
  return items.filter((item, index) => items.indexOf(item) < index);
}

/** Returns the ids of the transcript's messages before each rewind, and at the end of the log. */
export function getBranches(events) {
  const branches = [[]];
  for (const { event } of events) {
    const branch = branches.at(-1);
    if (event.case === "rewound") branches.push(branch.slice(0, branch.indexOf(event.value.messageId)));
    if (event.case === "queueStatus" && event.value.message.state === MessageState.DELIVERED)
      branch.push(event.value.message.id);
  }
  return branches;
}

/** Maps the name of each request with stored output to its `turn` and its index in `getBranches`. */
export function locateRequests(events) {
  const locations = new Map();
  let [branchIndex, turn] = [0, undefined];
  for (const { event } of events) {
    if (event.case === "rewound") branchIndex++;
    if (event.case === "turnStarted") turn = event.value;
    for (const name of getRequestNames(event)) locations.getOrInsert(name, { branchIndex, turn });
  }
  return locations;
}

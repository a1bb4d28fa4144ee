import { hasFeature, MessageState, Mode, matchesMediaType, Steering } from "@midturn/protocol";
import type { AgentRules, SessionState } from "../rules/state.js";

/**
 * Whether the agent has the capabilities that the session's turn requires to start or resume. During a rolling config
 * change, hosts can have different capabilities for the same agent id.
 */
export function canRunTurn({ capabilities }: AgentRules, { turn, run, queue }: SessionState): boolean {
  if (!turn || !run) return true;
  if (run.number > 0 && !run.isUnstarted && !hasFeature(capabilities, "resumes_turns")) return false;
  if (turn.approvals.length + run.approvedCallIds.length > 0 && !hasFeature(capabilities, "approvals"))
    return false;
  if (turn.inputRequests.length > 0 && !hasFeature(capabilities, "input_requests")) return false;
  const isSupportedOption = ([name, choice]: [string, string]) =>
    capabilities.options.some((option) => option.name === name && option.choices.includes(choice));
  if (!Object.entries(turn.options).every(isSupportedOption)) return false;
  return queue.every(({ state, content, mode }) => {
    const isSteer = state === MessageState.STEERING;
    if (!isSteer && state !== MessageState.PROCESSING) return true;
    if (mode === Mode.CONTEXT && !hasFeature(capabilities, "context_messages")) return false;
    if (isSteer && capabilities.steering === Steering.NONE) return false;
    const mediaTypes = isSteer ? capabilities.steerMediaTypes : capabilities.mediaTypes;
    return content.every(
      ({ part }) => part.case !== "file" || matchesMediaType(mediaTypes, part.value.mediaType),
    );
  });
}

import { type ScriptedProvider, scriptedTool } from "../../provider/index.js";
import { truncateText } from "../../text/truncate.js";
import type { AgentProfile } from "../kit/profile.js";
import { describeMissingTool, supportsFeature } from "../kit/profile.js";
import type { TestSession } from "../kit/session.js";

/**
 * Returns the reason that the probe turn's model requests did not reach the suite, or undefined if they did or no
 * turn started.
 */
export function findModelError({ log, model }: TestSession, provider: ScriptedProvider): string | undefined {
  if (!log.getEvents("turnStarted")[0] || model.exchanges.length > 0) return undefined;
  if (provider.requests.some((request) => request.includes(model.marker)))
    return "Every model request of the probe turn matches --side-request. Use text that only side requests contain.";
  if (provider.requests.length > 0) return undefined;

  const [turnEnded] = log.getEvents("turnEnded");
  const failure = turnEnded?.value.failure?.message;
  const suffix = failure ? ` The turn failed: ${failure}` : "";
  const unsupportedRequest = provider.otherRequests.find(
    ({ method, url }) => method === "POST" && !url.includes("count_tokens"),
  );
  if (unsupportedRequest) {
    const path = truncateText(unsupportedRequest.url.replace(/\?.*/s, ""));
    const hint = /^\/v1\/v1/.test(path)
      ? `The agent adds the API version itself, so its base URL must be the origin, ${provider.url} ({modelOrigin} in --env).`
      : `Its base URL must be ${provider.modelUrl} ({modelUrl} in --env), with the Messages, Chat Completions, Responses or Gemini API.`;
    return `The agent sent its model request to ${path}, which the suite does not serve. ${hint}${suffix}`;
  }
  const modelUrlHint = `et the agent's model URL to ${provider.modelUrl} (MIDTURN_MODEL_URL, or {modelUrl} in --env).`;
  return turnEnded
    ? `The agent ran a turn, but the suite received no model request. S${modelUrlHint}${suffix}`
    : `The agent is still starting: its first turn has sent no model request. If it is only slow, raise --start-timeout. Otherwise s${modelUrlHint}`;
}

/** Returns the problems in the probe turn that do not abort the run, each with its fix. */
export function listWarnings({ log, model }: TestSession, profile: AgentProfile): string[] {
  const refusal = model.exchanges.find(({ request }) => request.refusal)?.request.refusal;
  const unexecutedCall = model.toolUses.find(({ run }) => !run)?.call;
  const toolOutput = log.getEvents("toolResult").at(-1)?.value.output;
  const [turnEnded] = log.getEvents("turnEnded");
  const toolRequests = model.exchanges.filter(({ request }) => request.tools.length > 0);
  const expectedRequestCount = model.toolUses.length + 1;
  const hasExtraRequests = (profile.toolName ? toolRequests : model.exchanges).length > expectedRequestCount;
  return [
    refusal && `A real provider would reject the agent's model request: ${refusal.message}`,
    !profile.toolName && profile.offeredToolNames?.length && describeMissingTool(profile),
    unexecutedCall &&
      `The model called ${unexecutedCall.name}, but the call did not reach the suite's tool. Connect ${scriptedTool.name} to MIDTURN_MCP_URL or MIDTURN_TOOL_URL ({mcpUrl} or {toolUrl} in --env), and pass its arguments unchanged.${toolOutput ? ` The result was: ${truncateText(toolOutput)}` : ""}`,
    profile.toolName &&
      !profile.approvalToolName &&
      supportsFeature(profile, "approvals") &&
      `The agent declares approvals, but ran ${scriptedTool.name} without one, so the approval cases cannot run. Configure it to require approval for that tool.`,
    hasExtraRequests &&
      "The probe turn made more model requests than it has steps. If one is a side request, such as title generation, disable it or pass --side-request TEXT.",
    turnEnded?.value.failure && `The probe turn failed: ${truncateText(turnEnded.value.failure.message)}`,
  ].filter((warning) => typeof warning === "string" && warning !== "") as string[];
}

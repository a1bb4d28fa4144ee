import type { listHostCases } from "@midturn/conformance";
import { type Capabilities, type Feature, Receipt, Steering, SteerPlacement } from "@midturn/sdk-client";
import { type Text, text } from "./blocks.js";

type Case = ReturnType<typeof listHostCases>[number];

/** A capability that an agent declares. */
export interface Claim {
  readonly name: Text;
  readonly description: string;
  /** Returns whether `hostCase` tests this claim. */
  isTestedBy(hostCase: Case): boolean;
}

const steeringDescriptions: Partial<Record<Steering, string>> = {
  [Steering.NATIVE]: "A steer joins the running turn at its next step.",
  [Steering.EMULATED]: "A steer joins the running turn only around tool calls, and may miss it.",
  [Steering.NONE]: "No message joins a running turn. Every steer falls back.",
};

const placementDescriptions: Partial<Record<SteerPlacement, string>> = {
  [SteerPlacement.AFTER_TOOL_RESULTS]:
    "The model receives a steer as a user message, after all tool results.",
  [SteerPlacement.HARNESS_DEFINED]: "The harness determines the position of a steer in the model input.",
};

const receiptDescriptions: Partial<Record<Receipt, string>> = {
  [Receipt.MODEL_REQUEST]: "Delivered means that the provider accepted a request that contained the message.",
  [Receipt.HISTORY]: "Delivered means that the message is in the harness's history, for its next request.",
  [Receipt.INFERRED]: "Delivered means only that the harness received the message and then finished.",
};

/** The guarantee of each feature in the specification, by feature name. */
export const featureDescriptions: ReadonlyMap<string, string> = new Map(
  Object.entries({
    steer_now: "A steer can abort the streaming model response.",
    extends_turns: "A steer that arrives during the final answer extends the turn.",
    reports_steps: "Each step is one model request.",
    interrupt: "A message can end the running turn, and then run.",
    graceful_stop: "A stop can let the current step finish.",
    approvals: "A tool call can wait for user approval.",
    queue_editing: "A waiting message can be edited, moved, held or given another mode.",
    files: "A message can carry files.",
    durable: "Acknowledged data survives a crash.",
    resumes_turns: "On a durable host, a turn resumes after a crash.",
    session_management: "Sessions can be listed, watched, updated and deleted.",
    compaction:
      "A conversation that exceeds the context window is summarized, and the transcript stays whole.",
    rewind: "A delivered message can be replaced, which removes all that follows it.",
    history_import: "A session can start from an imported history or a fork of another session.",
    context_messages: "A program can add information without starting a turn.",
    collect: "A burst of messages opens one turn together.",
    message_options: "Each message can choose among the agent's options, such as the model.",
    input_requests: "The agent can ask a question, or call a tool that the client runs.",
    agent_turns: "The agent can start a turn without a message.",
    agent_settings: "Agents can be listed, and their mid-turn default changed.",
  } satisfies Record<Feature, string>),
);

const UNKNOWN_CLAIM_DESCRIPTION = "Unknown to this version of Midturn.";

function createClaim(name: Text, description: string | undefined, isTestedBy: Claim["isTestedBy"]): Claim {
  return description
    ? { name, description, isTestedBy }
    : { name, description: UNKNOWN_CLAIM_DESCRIPTION, isTestedBy: () => false };
}

const requiresAny =
  (...requirements: string[]) =>
  ({ needs }: Case) =>
    needs.some((need) => requirements.includes(need));
const coversRequirement =
  (requirement: string) =>
  ({ covers }: Case) =>
    covers.includes(requirement);

/** The claim that the host enforces its declared limits. */
export const limitsClaim: Claim = createClaim(
  text`Limits`,
  "Input that exceeds a size limit is refused, and accepted messages are never evicted.",
  coversRequirement("LIMIT-1"),
);

/** Creates the claim that an agent supports `feature`. */
export function createFeatureClaim(feature: string): Claim {
  return createClaim(text`${feature}`, featureDescriptions.get(feature), requiresAny(feature));
}

/** Lists the claims in an agent's capabilities. */
export function listClaims({ steering, steerPlacement, receipt, features }: Capabilities): Claim[] {
  const placement = createClaim(
    text`Placement ${SteerPlacement[steerPlacement] ?? steerPlacement}`,
    placementDescriptions[steerPlacement],
    steerPlacement === SteerPlacement.AFTER_TOOL_RESULTS ? coversRequirement("STEER-5") : () => false,
  );
  return [
    createClaim(
      text`The core protocol`,
      "An acknowledged message is not lost, duplicated or misreported while the host runs.",
      ({ needs }) => needs.every((need) => need === "tools"),
    ),
    createClaim(
      text`Steering ${Steering[steering] ?? steering}`,
      steeringDescriptions[steering],
      requiresAny("steering", "native steering", "no steering"),
    ),
    ...(steerPlacement ? [placement] : []),
    createClaim(
      text`Receipt ${Receipt[receipt] ?? receipt}`,
      receiptDescriptions[receipt],
      coversRequirement("DELIVER-4"),
    ),
    ...features.map(createFeatureClaim),
    limitsClaim,
  ];
}

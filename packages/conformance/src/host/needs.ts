import { Feature, Receipt, Steering, SteerPlacement } from "@midturn/protocol";
import type { Level } from "../result.js";
import type { HostFixture } from "./kit/host.js";
import { describeMissingTool, supportsFeature, supportsSteering } from "./kit/profile.js";
import { SkipError } from "./kit/skip.js";

type RunContext = Pick<HostFixture, "profile" | "target" | "credentials">;

interface Condition {
  isMet(context: RunContext): unknown;
  /** The reason reported when the condition is not met. */
  readonly skipReason: string;
  /** The lowest certification level that includes a case with this need. @defaultValue `"core"` */
  readonly level?: Level;
  /** If true, an unmet condition yields the outcome `not_run` instead of `not_applicable`. */
  readonly isRunPrecondition?: boolean;
}

type NonFeatureNeed =
  | "steering"
  | "no steering"
  | "native steering"
  | "steers after tool results"
  | "request receipts"
  | "history receipts"
  | "inferred receipts"
  | "finish reasons"
  | "tools"
  | "approval tool"
  | "restarts"
  | "credentials"
  | "stranger token"
  | "guest token"
  | "screening";

/** A precondition of a case, on the agent's capabilities or the run's options. */
export type Need = Feature | `no ${Feature}` | NonFeatureNeed;

/** The features that level `full` requires. The list is frozen, so that a certified host keeps its level. */
export const fullLevelFeatures: readonly Feature[] = [
  Feature.STEER_NOW,
  Feature.EXTENDS_TURNS,
  Feature.REPORTS_STEPS,
  Feature.INTERRUPT,
  Feature.GRACEFUL_STOP,
  Feature.APPROVALS,
  Feature.QUEUE_EDITING,
  Feature.FILES,
  Feature.DURABLE,
  Feature.RESUMES_TURNS,
  Feature.SESSION_MANAGEMENT,
  Feature.AGENT_SETTINGS,
];

/** The features that no level requires. A certified run reports those that it verified. */
export const additionalFeatures: readonly Feature[] = Object.values(Feature).filter(
  (feature) => !fullLevelFeatures.includes(feature),
);

const requireReceipt = (receipt: Receipt): Condition => ({
  isMet: ({ profile }) => profile.capabilities.receipt === receipt,
  skipReason: `The agent's receipt type is not ${Receipt[receipt]}.`,
});

const nonFeatureConditions: Record<NonFeatureNeed, Condition> = {
  steering: {
    isMet: ({ profile }) => supportsSteering(profile),
    skipReason: "The agent doesn't support steering.",
    level: "steering",
  },
  "no steering": {
    isMet: ({ profile }) => !supportsSteering(profile),
    skipReason: "The agent supports steering.",
  },
  "native steering": {
    isMet: ({ profile }) => profile.capabilities.steering === Steering.NATIVE,
    skipReason: "The agent's steering is not NATIVE.",
    level: "steering",
  },
  "steers after tool results": {
    isMet: ({ profile }) => profile.capabilities.steerPlacement === SteerPlacement.AFTER_TOOL_RESULTS,
    skipReason: "The agent doesn't declare AFTER_TOOL_RESULTS.",
    level: "steering",
  },
  "request receipts": requireReceipt(Receipt.MODEL_REQUEST),
  "history receipts": requireReceipt(Receipt.HISTORY),
  "inferred receipts": requireReceipt(Receipt.INFERRED),
  "finish reasons": {
    isMet: ({ profile }) => profile.reportsFinishReasons,
    skipReason: "The agent doesn't report finish reasons.",
  },
  tools: {
    isMet: ({ profile }) => profile.toolName ?? profile.offeredToolNames?.length,
    skipReason: "The agent offers no tools.",
  },
  "approval tool": {
    isMet: ({ profile }) => profile.approvalToolName,
    skipReason: "The agent declares approvals, but does not request one for the suite's tool.",
    isRunPrecondition: true,
  },
  restarts: {
    isMet: ({ target }) => target.command,
    skipReason: "The case requires a restart, and the suite did not start this host.",
    isRunPrecondition: true,
  },
  credentials: {
    isMet: ({ credentials }) => Object.keys(credentials).length > 0,
    skipReason: "No credentials are configured (--token or --header).",
  },
  "stranger token": {
    isMet: ({ target }) => target.strangerToken,
    skipReason: "No token is configured for a sender without access (--stranger-token).",
  },
  "guest token": {
    isMet: ({ target }) => target.guestToken,
    skipReason: "No token is configured for a sender with limited access (--guest-token).",
  },
  screening: {
    isMet: ({ target }) => target.rejectedText,
    skipReason: "No text is configured for screening to reject (--rejected-text).",
  },
};

const conditions = Object.fromEntries([
  ...Object.entries(nonFeatureConditions),
  ...Object.values(Feature).flatMap((feature): [Need, Condition][] => {
    const level = feature === Feature.DURABLE || feature === Feature.RESUMES_TURNS ? "durable" : "full";
    return [
      [
        feature,
        {
          isMet: ({ profile }) => supportsFeature(profile, feature),
          skipReason: `The agent doesn't declare ${feature}.`,
          level,
        },
      ],
      [
        `no ${feature}`,
        {
          isMet: ({ profile }) => !supportsFeature(profile, feature),
          skipReason: `The agent declares ${feature}.`,
        },
      ],
    ];
  }),
]) as Record<Need, Condition>;

/**
 * Returns the reason to skip a case with `needs`, if any. `not_applicable` takes precedence over `not_run`.
 */
export function findUnmetNeed(needs: readonly Need[], context: RunContext): SkipError | undefined {
  const unmetConditions = needs
    .map((need) => conditions[need])
    .filter((condition) => !condition.isMet(context));
  const missingCapability = unmetConditions.find(({ isRunPrecondition }) => !isRunPrecondition);
  if (missingCapability) return new SkipError("not_applicable", missingCapability.skipReason);
  const { profile } = context;
  const needsTool = needs.includes("tools") || needs.includes("approval tool");
  if (needsTool && !profile.toolName && profile.offeredToolNames?.length)
    return new SkipError("not_run", describeMissingTool(profile));
  return unmetConditions[0] && new SkipError("not_run", unmetConditions[0].skipReason);
}

/** Whether `level` includes a case with `needs`. */
export function isIncludedInLevel(level: Level, needs: readonly Need[]): boolean {
  if (additionalFeatures.some((feature) => needs.includes(feature))) return false;
  return level === "full" || needs.every((need) => (conditions[need].level ?? level) === level);
}

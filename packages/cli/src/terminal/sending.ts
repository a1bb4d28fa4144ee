import { MidturnError, type Routing } from "@midturn/sdk-client";
import { describeMessage, describeTurnEnd } from "@midturn/sdk-client/labels";
import type { ConnectOptions, NewSessionOptions } from "./connect.js";
import { ExitError } from "./exit.js";
import type { ApprovalPolicy } from "./open-requests.js";

/** The routing options for each `--mode`. */
export const routingByMode: Record<NonNullable<SendingOptions["mode"]>, Routing> = {
  queue: { mode: "queue" },
  steer: { mode: "steer" },
  "steer-now": { mode: "steer", timing: "now" },
  interrupt: { mode: "interrupt" },
  "if-idle": { mode: "if_idle" },
  collect: { mode: "collect" },
  context: { mode: "context" },
};

/** The options that `chat` and `send` share. */
export interface SendingOptions extends ConnectOptions, NewSessionOptions {
  /** The message options, by name. */
  readonly option?: Record<string, string>;
  readonly mode?: "queue" | "steer" | "steer-now" | "interrupt" | "if-idle" | "collect" | "context";
  readonly approvals: ApprovalPolicy;
}

/** Rewrites a delivery or turn error with the status labels that the chat uses. Returns other errors unchanged. */
export function toExitError(error: unknown): unknown {
  if (!(error instanceof MidturnError)) return error;
  const { kind, userMessage, turnEnded } = error;
  if (kind === "undelivered" && userMessage)
    return new ExitError(kind, `The message is ${describeMessage(userMessage).text}`);
  if (!turnEnded) return error;
  return new ExitError(kind, `The turn did not finish (${describeTurnEnd(turnEnded).text}).`);
}

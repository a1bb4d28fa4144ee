import { Fallback, Mode, Timing } from "@midturn/protocol";
import { createInvalidRequestError } from "./errors.js";

/**
 * How a message is handled while a turn is running. `collect` is like `queue`, but consecutive messages open one turn
 * together. `context` adds information to the running turn or the next one, and never starts a turn.
 */
export type ModeName = "queue" | "steer" | "interrupt" | "if_idle" | "collect" | "context";

/** How a message is routed relative to the running turn. */
export interface Routing {
  /** @defaultValue the agent's `midStreamBehavior` */
  mode?: ModeName;
  /** The only turn that the message may steer or interrupt. @defaultValue the turn running on arrival */
  turnId?: string;
  /** What happens to a steer that cannot join its turn. @defaultValue `"queue"` */
  fallback?: "queue" | "interrupt" | "fail";
  /** When a steer joins its turn. @defaultValue `"next_step"` */
  timing?: "next_step" | "now";
}

/** Converts a lowercase name to a protocol enum value. Throws for an unknown name instead of leaving it unset. */
export function parseEnumOption<T extends number>(
  optionName: string,
  values: Record<string, T | string>,
  name: string | undefined,
): T | undefined {
  if (name === undefined) return undefined;
  const choices = Object.entries(values).filter(([, value]) => typeof value === "number" && value > 0);
  const names = choices.map(([key]) => key.toLowerCase());
  const choice = choices[names.indexOf(name)];
  if (!choice)
    throw createInvalidRequestError(
      `${optionName} must be one of ${names.join(", ")}, not ${JSON.stringify(name)}.`,
    );
  return choice[1] as T;
}

/** Converts routing options to request fields. */
export function toRoutingFields({ mode, turnId, fallback, timing }: Routing): {
  mode?: Mode;
  turnId?: string;
  fallback?: Fallback;
  timing?: Timing;
} {
  return {
    mode: parseEnumOption<Mode>("mode", Mode, mode),
    turnId,
    fallback: parseEnumOption<Fallback>("fallback", Fallback, fallback),
    timing: parseEnumOption<Timing>("timing", Timing, timing),
  };
}

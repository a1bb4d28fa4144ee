import { Steering } from "@midturn/protocol";

/** The mode of a message that is sent without one while a turn is running. */
export type Behavior = "queue" | "steer";

/** Whether a value from a store or a config file is a valid `Behavior`. */
export function isBehavior(value: unknown): value is Behavior {
  return value === "queue" || value === "steer";
}

/**
 * Resolves the mode of a message that has none: the stored setting, else the configured one, else `steer` if
 * steering is native, else `queue`. Invalid values are ignored.
 */
export function resolveMidStreamBehavior(agent: {
  readonly stored?: unknown;
  readonly configured?: unknown;
  readonly steering: Steering;
}): Behavior {
  const setting = [agent.stored, agent.configured].find(isBehavior);
  return setting ?? (agent.steering === Steering.NATIVE ? "steer" : "queue");
}

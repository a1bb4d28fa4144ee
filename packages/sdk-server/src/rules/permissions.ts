import { createRefusal } from "../refusal.js";
import type { Caller } from "./commands.js";

/** Whether the caller may steer or join other senders' turns. */
export function maySteerOthers({ mayControl, maySteer = false }: Caller): boolean {
  return mayControl || maySteer;
}

/** Whether the caller may stop a turn of `turnSender`, and answer its requests. */
export function mayControlTurn(caller: Caller, turnSender: string): boolean {
  return caller.mayControl || caller.sender === turnSender;
}

/** Refuses `action` on a turn of `turnSender`, unless `mayControlTurn` allows it. */
export function checkTurnControl(caller: Caller, turnSender: string, action: string): void {
  if (!mayControlTurn(caller, turnSender)) throw createPermissionError(action, "control");
}

/** Creates the refusal of `action`, such as "Rewinding", for a caller who lacks `permission`. */
export function createPermissionError(action: string, permission: "control" | "steer"): Error {
  return createRefusal("permission_denied", `${action} requires the "${permission}" permission.`);
}

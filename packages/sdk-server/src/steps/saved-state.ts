import type { TurnContext } from "../harness.js";
import { parseJsonObject } from "./normalization/json.js";

const statesByTurn = new WeakMap<TurnContext, Record<string, unknown>>();

/** Returns the value that `saveField` last stored under `key` in this session. Clients never receive it. */
export function getSavedField(turn: TurnContext, key: string): unknown {
  return getState(turn)[key];
}

/** Stores a JSON value in the session's `saved` state, which the engine and its driver share. Resolves after the commit. */
export function saveField(turn: TurnContext, key: string, value: unknown): Promise<void> {
  const state = Object.assign(getState(turn), { [key]: value });
  return turn.emit({ type: "saved", state: JSON.stringify(state) });
}

/** Parses and caches `turn.saved`. Returns `{}` if an earlier harness saved it in another format. */
function getState(turn: TurnContext): Record<string, unknown> {
  return statesByTurn.getOrInsertComputed(turn, () => parseJsonObject(turn.saved ?? "") ?? {});
}

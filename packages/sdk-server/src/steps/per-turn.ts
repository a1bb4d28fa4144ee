import type { TurnContext } from "../harness.js";

/** A value, or a function that returns it for a turn, for example by its `tenant`, `sender` or `options`. */
export type PerTurn<Value> = Value | ((turn: TurnContext) => Value | PromiseLike<Value>);

/** Returns the value of `setting` for `turn`. */
export async function resolvePerTurn<Value>(setting: PerTurn<Value>, turn: TurnContext): Promise<Value> {
  return typeof setting === "function" ? (setting as (turn: TurnContext) => Value)(turn) : setting;
}

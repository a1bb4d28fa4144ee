import type { RunnableConfig } from "@langchain/core/runnables";
import type { TurnContext } from "@midturn/sdk-server";
import type { Agent, Checkpoint } from "./agent.js";
import { getMidturnId } from "./messages.js";

/**
 * Restores the latest checkpoint whose last user message is still in the conversation. After a rewind, later ones have
 * state that derives from removed messages, such as a deep agent's files and summary.
 */
export async function revertRemovedState(
  { graph }: Agent,
  turn: TurnContext,
  config: RunnableConfig,
): Promise<void> {
  const recentIds = await readMessageIds(turn, true);
  let allIds: Set<string> | undefined;
  async function isCurrent({ values }: Checkpoint): Promise<boolean> {
    const id = values.messages?.map(getMidturnId).findLast(Boolean);
    if (!id || recentIds.has(id)) return true;
    allIds ??= await readMessageIds(turn, false);
    return allIds.has(id);
  }

  if (await isCurrent(await graph.getState(config as never))) return;
  for await (const checkpoint of graph.getStateHistory(config as never)) {
    if (!(await isCurrent(checkpoint))) continue;
    const configurable = { ...config.configurable, ...checkpoint.config.configurable };
    await graph.updateState(
      { ...config, configurable } as never,
      { messages: [] } as never,
      "tools" as never,
    );
    return;
  }
}

async function readMessageIds(turn: TurnContext, skipSummarized: boolean): Promise<Set<string>> {
  const ids = new Set(turn.input.map(({ id }) => id));
  for await (const { entry } of turn.history({ skipSummarized }))
    if (entry.case === "message") ids.add(entry.value.id);
  return ids;
}
